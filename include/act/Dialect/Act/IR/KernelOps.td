//===- KernelOps.td -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The op that holds one fused kernel, and the reductions inside it.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_DIALECT_ACT_IR_KERNELOPS_TD
#define ACT_DIALECT_ACT_IR_KERNELOPS_TD

include "act/Dialect/Act/IR/KernelAttrs.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/InferTypeOpInterface.td"

def Act_KernelOperand : AnyTypeOf<[AnyRankedTensor, AnyStridedMemRef],
                                  "ranked tensor or strided memref">;

def KernelOp : Op<Act_Dialect, "kernel", [
    AttrSizedOperandSegments, DestinationStyleOpInterface, SingleBlock,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "All that one launch computes";
  let description = [{
    `--act-fuse-kernels` leaves one of these for each launch. As in a
    `linalg.generic`, `maps` says which element of each input and output
    belongs to a point of the loops. An index is a loop, 0, or in the last
    dimension the last loop divided into groups: `d1 floordiv 128`. The body
    takes an element of each input, and yields one of each output. It never
    reads an output. An output of bytes at `d1 floordiv 2` takes `f4E2M1FN`, two to
    a byte.

    Unlike a generic, the body may combine values of several points by
    `act.reduce`, and go on with the result. An output whose map lacks the last
    loop holds one value for each row or group.

    A row runs along the last loop, unless `sections` says otherwise. With
    `sections [2]` it runs along the last two. With `sections [1, 1]` each of the
    last two is a section of the row, with its own length: no operand and no
    value belongs to both, but they share the row's statistics.

    A `concurrent` kernel needs nothing of the one before it, nor of those that
    that one is concurrent with. They may share a launch.

    With `counts`, the first two loops are experts and tokens, and only the
    tokens below an expert's count are read or written.

    `--act-select-tiling` adds how it is computed: the target, and variants of
    which the last suits any operands.

    ```mlir
    %y = act.kernel ins(%x : tensor<?x?xf32>) outs(%empty : tensor<?x?xf32>)
        maps [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>] {
    ^bb0(%element: f32):
      %sum = act.reduce row %element from 0.0 : f32 {
      ^bb0(%a: f32, %b: f32):
        %c = arith.addf %a, %b : f32
        act.yield %c : f32
      }
      %share = arith.divf %element, %sum : f32
      act.yield %share : f32
    } -> tensor<?x?xf32>
    ```
  }];
  let arguments = (ins
      Variadic<Act_KernelOperand>:$inputs,
      Optional<Act_KernelOperand>:$counts,
      Variadic<Act_KernelOperand>:$outputs,
      AffineMapArrayAttr:$maps,
      OptionalAttr<DenseI64ArrayAttr>:$sections,
      UnitAttr:$concurrent,
      OptionalAttr<Act_TargetAttr>:$target,
      OptionalAttr<Act_WaveAttr>:$wave,
      OptionalAttr<TypedArrayAttrBase<Act_VariantAttr, "variants">>:$variants);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    (`concurrent` $concurrent^)?
    (`ins` `(` $inputs^ `:` type($inputs) `)`)?
    (`counts` `(` $counts^ `:` type($counts) `)`)?
    `outs` `(` $outputs `:` type($outputs) `)` `maps` $maps
    (`sections` $sections^)?
    attr-dict-with-keyword $region (`->` type($results)^)?
    (`target` qualified($target)^)? (`wave` $wave^)?
    (`variants` custom<Variants>($variants)^)?
  }];
  let builders = [
    OpBuilder<(ins "ValueRange":$inputs, "Value":$counts, "ValueRange":$outputs,
                   "ArrayRef<AffineMap>":$maps)>
  ];
  let hasVerifier = 1;
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    /// A group is a power of two from the first to the second, so that no
    /// vector straddles two and a warp holds one.
    static constexpr int64_t kLeastGroup = 16;
    static constexpr int64_t kLargestGroup = 256;
    /// The 4-bit values in a byte.
    static constexpr int64_t kPair = 2;
    static constexpr unsigned kExpertLoop = 0;
    static constexpr unsigned kTokenLoop = 1;

    MutableOperandRange getDpsInitsMutable() { return getOutputsMutable(); }

    unsigned getNumLoops();
    /// Returns the number of loops before the sections.
    unsigned getNumRowLoops();
    unsigned getNumSections() { return getSections() ? getSections()->size() : 1; }
    SmallVector<unsigned> getSectionLoops(unsigned section);
    /// Returns the section whose loops `map` uses, if it uses any.
    std::optional<unsigned> findSection(AffineMap map);

    /// `operand` is an input, the counts or an output.
    AffineMap getMap(OpOperand &operand);
    /// Has `ShapedType::kDynamic` where no operand's type says.
    SmallVector<int64_t> getStaticExtents();
    Value getYielded(OpOperand &output);

    /// Returns the reduction over the points that write one element of
    /// `output`, or null if only one does.
    ReduceOp getReduction(OpOperand &output);
    /// Returns whether `output` has one element for each row or group.
    bool isSummary(OpOperand &output);
    /// Returns whether each byte of `output` takes two values.
    bool isPacked(OpOperand &output);

    bool hasReduction(ReductionScope scope);
    /// Returns whether it has reductions of rows or groups, operands in groups,
    /// sections or counts. Its loops must then stay in their order.
    bool isRowWise();
    /// Returns whether a team must take whole rows.
    bool needsWholeRows();
    /// Returns whether its outputs are reduced over some loops of a row, and
    /// not over others.
    bool sumsWithinRows();
  }];
}

def IndexOp : Act_Op<"index", [HasParent<"KernelOp">]> {
  let summary = "The step of one of a kernel's loops";
  let arguments = (ins I64Attr:$loop);
  let results = (outs Index:$result);
  let assemblyFormat = "$loop attr-dict";
  let hasVerifier = 1;
}

def Act_Reducible : AnyTypeOf<[F32, F64, I32, I64]>;

def Act_ReductionScope : Act_Enum<"ReductionScope", "points that are combined", [
  I32EnumAttrCase<"Row", 0, "row">,
  I32EnumAttrCase<"Group", 1, "group">,
  I32EnumAttrCase<"Output", 2, "output">,
]>;

def Act_ReductionScopeAttr : EnumAttr<Act_Dialect, Act_ReductionScope, "scope"> {
  let assemblyFormat = "$value";
}

def ReduceOp : Act_Op<"reduce", [
    AllTypesMatch<["identity", "term", "result"]>, HasParent<"KernelOp">,
    IsolatedFromAbove, SingleBlock]> {
  let summary = "Combines a value over several points of a kernel";
  let description = [{
    The region combines two values, and is taken to be associative and
    commutative. `identity` may be combined in any number of times.

    | Scope | Combines the points | The result |
    |---|---|---|
    | `row` | Of one row, or of its section `in n` | Is known in all of the row |
    | `group(n)` | Of one group of `n` along the last loop | The same. No `row` reduction may depend on it. |
    | `output` | That write one element of an output | Can only be yielded to that output |

    The result of a `row` reduction is unspecified unless its `when` holds, so
    that it need not be computed. That condition may depend on other such
    results, but on no input.

    ```mlir
    %amax = act.kernel ins(%x : tensor<?x256xf32>) outs(%empty : tensor<?x2xf32>)
        maps [affine_map<(i, j) -> (i, j)>,
              affine_map<(i, j) -> (i, j floordiv 128)>] {
    ^bb0(%element: f32):
      %max = act.reduce group(128) %element from 0.0 : f32 {
      ^bb0(%a: f32, %b: f32):
        %c = arith.maximumf %a, %b : f32
        act.yield %c : f32
      }
      act.yield %max : f32
    } -> tensor<?x2xf32>
    ```
  }];
  let arguments = (ins Act_Reducible:$term,
                       Optional<I1>:$condition,
                       Act_ReductionScopeAttr:$scope,
                       OptionalAttr<I64Attr>:$group,
                       DefaultValuedAttr<I64Attr, "0">:$section,
                       TypedAttrInterface:$identity);
  let results = (outs Act_Reducible:$result);
  let regions = (region SizedRegion<1>:$combiner);
  let assemblyFormat = [{
    `` $scope (`(` $group^ `)`)? $term (`in` $section^)?
    (`when` $condition^)? `from` $identity attr-dict-with-keyword $combiner
  }];
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    /// Returns the one op that the region applies to its two arguments, or null
    /// if it does more.
    Operation *getOnlyOp();
    /// Returns whether no order of combining can change the result.
    bool isExact();
  }];
}

#endif // ACT_DIALECT_ACT_IR_KERNELOPS_TD
