//===- KernelAttrs.td -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The attributes that say which chip a kernel is for, and how it is spread over
// that chip's threads.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_DIALECT_ACT_IR_KERNELATTRS_TD
#define ACT_DIALECT_ACT_IR_KERNELATTRS_TD

include "act/Dialect/Act/IR/ActBase.td"
include "mlir/IR/AttrTypeBase.td"

class Act_StructAttr<string name, string attrMnemonic>
    : AttrDef<Act_Dialect, name> {
  let mnemonic = attrMnemonic;
  let assemblyFormat = "`<` struct(params) `>`";
}

class Act_Number<string default, string summary>
    : DefaultValuedParameter<"int64_t", default, summary>;
class Act_Flag<string summary>
    : DefaultValuedParameter<"bool", "false", summary>;

def Act_TargetAttr : Act_StructAttr<"Target", "target"> {
  let summary = "What the choice of schedules knows of a GPU";
  let description = [{
    `--act-select-tiling` looks this up from its option `chip`. Code for
    `sm_90` must run on later chips too, and so gets the shared memory that the
    smallest of them has. Code for `sm_90a` runs on that chip alone, and gets
    all of its own. Nothing here has a say in the order of a sum.

    ```mlir
    #target = #act.target<chip = "sm_90a", ptx = 80, multiprocessors = 132,
                          threads = 2048, shared_bytes = 232448, cluster_size = 8,
                          float8 = true, early_start = true>
    ```
  }];
  let parameters = (ins
    StringRefParameter<"NVIDIA's name for it">:$chip,
    AttrOrTypeParameter<"int64_t",
        "The oldest PTX that will do, times ten">:$ptx,
    AttrOrTypeParameter<"int64_t",
        "Those of a large card with this chip">:$multiprocessors,
    AttrOrTypeParameter<"int64_t",
        "Threads that a multiprocessor holds">:$threads,
    AttrOrTypeParameter<"int64_t",
        "Shared memory that a block may have">:$shared_bytes,
    Act_Number<"1", "The most blocks in a cluster">:$cluster_size,
    Act_Flag<"It converts to fp8 in one instruction">:$float8,
    Act_Flag<"The same for fp4">:$float4,
    Act_Flag<"It has programmatic dependent launch">:$early_start);
  let genVerifyDecl = 1;
  let genMnemonicAlias = 1;
  let extraClassDeclaration = [{
    // What all of the chips have in common.
    static constexpr int64_t kWarpSize = 32;
    static constexpr int64_t kMaxBlockSize = 1024;
    static constexpr int64_t kRegisters = 65536;
    static constexpr int64_t kMaxVectorBytes = 16;
    static constexpr int64_t kMaxParameterBytes = 4096;

    /// Fails with a diagnostic that lists the known chips.
    static FailureOr<TargetAttr> lookup(StringRef chip, Location loc);

    /// Returns the known chip that makes the most of a GPU that calls itself
    /// `chip`, which may be newer than all of them.
    static StringRef getBestChipFor(StringRef chip);

    /// Returns the threads that the card holds at once.
    int64_t getResidentThreads() const {
      return getMultiprocessors() * getThreads();
    }
  }];
}

def Act_TeamKind : Act_Enum<"TeamKind", "threads that share a row", [
  I32EnumAttrCase<"Flat", 0, "flat">,
  I32EnumAttrCase<"Threads", 1, "threads">,
  I32EnumAttrCase<"Tile", 2, "tile">,
  I32EnumAttrCase<"Warp", 3, "warp">,
  I32EnumAttrCase<"Block", 4, "block">,
  I32EnumAttrCase<"Parts", 5, "parts">,
]>;

def Act_AccessKind : Act_Enum<"AccessKind", "way to reach memory", [
  I32EnumAttrCase<"Strided", 0, "strided">,
  I32EnumAttrCase<"Aligned", 1, "aligned">,
  I32EnumAttrCase<"Shifted", 2, "shifted">,
  I32EnumAttrCase<"Transposed", 3, "transposed">,
]>;

def Act_StorageKind : Act_Enum<"StorageKind", "place where inputs wait", [
  I32EnumAttrCase<"Registers", 0, "registers">,
  I32EnumAttrCase<"Shared", 1, "shared">,
  I32EnumAttrCase<"Reread", 2, "reread">,
]>;

class Act_StorageParameter<string summary> : DefaultValuedParameter<
    "::mlir::act::StorageKind", "::mlir::act::StorageKind::Registers", summary>;

def Act_ScheduleAttr : Act_StructAttr<"Schedule", "schedule"> {
  let summary = "How a kernel is spread over the threads of a GPU";
  let description = [{
    The last loop gives the columns, and the others the rows. A thread takes
    `vectors` vectors of `width` neighbouring elements from each of `rows` rows
    at once. The threads that share a row are its team:

    | `team` | Is |
    |---|---|
    | `flat` | A block, which takes a stretch of operands that are one row |
    | `threads` | As many threads as a row needs, numbered across rows and blocks |
    | `tile` | A block, which takes `tile_rows` by `tile_cols` points, with `lanes` threads to a row |
    | `warp` | A warp, or if `lanes` is absent as small a part of one as holds the row |
    | `block` | A block, or a cluster of up to `cluster_size` blocks. With `lanes`, so many of each warp, and the block holds several teams. |
    | `parts` | The threads that combine the parts of one element of a sum |

    | `access` | Takes operands whose rows | By |
    |---|---|---|
    | `strided` | Lie anywhere | Single elements |
    | `aligned` | Have no gaps, and are whole, aligned vectors | Vectors |
    | `shifted` | Have no gaps | Aligned vectors, shifted into place through shared memory |
    | `transposed` | Are columns in some inputs | A tile in shared memory |

    A launch takes a schedule only if the operands suit it, so none can give a
    wrong result. Only `tile_rows`, `tile_cols` and `last_loop` can change a bit,
    and only of a sum over rows.

    ```mlir
    #schedule = #act.schedule<team = block, access = aligned, width = 8, vectors = 2,
                              max_block_size = 512, storage = shared, async_copy = true,
                              stages = 2>
    ```
  }];
  let parameters = (ins
    EnumParameter<Act_TeamKind>:$team,
    EnumParameter<Act_AccessKind>:$access,
    Act_Number<"1", "Elements in a vector">:$width,
    Act_Number<"16", "The widest access">:$vector_bytes,
    Act_Number<"1", "Vectors that a thread has of each row">:$vectors,
    Act_Number<"1", "Rows that a thread has in flight">:$rows,
    Act_Number<"0", "Threads that take neighbouring vectors; without it, the "
                    "whole team">:$lanes,
    Act_Number<"0", "Threads in a block">:$block_size,
    Act_Number<"0", "In its place, a bound: a block has the warps that its "
                    "row needs">:$max_block_size,
    Act_Number<"1", "The most blocks that share a row">:$cluster_size,
    Act_Number<"0", "Neighbouring rows that a team takes; without it, teams "
                    "take the rows in turns">:$tile_rows,
    Act_Number<"0", "Columns of a tile">:$tile_cols,
    Act_StorageParameter<"Where a row waits between rounds: `registers`, "
                         "`shared`, or nowhere (`reread`)">:$storage,
    Act_StorageParameter<"The same for inputs that the rows share, such as a "
                         "weight">:$invariants,
    Act_Flag<"Inputs arrive in shared memory, by asynchronous "
             "copies">:$async_copy,
    Act_Number<"1", "Loop iterations whose loads are in flight. A team that "
                    "takes whole rows prefetches to the L2 cache: in a loop of "
                    "one stage its next rows, and with two stages and no loop "
                    "those of a team a wave later">:$stages,
    Act_Number<"0", "The most registers that a thread may have">:$registers,
    Act_Flag<"Indices have 64 bits, and not 32">:$wide_indices,
    Act_Number<"-1", "The loop that gives the columns, if not the "
                     "last">:$last_loop,
    Act_Flag<"Sums of one part are rounded and stored at once">:$direct_sums,
    Act_Flag<"The launch may begin before the kernel ahead of it has "
             "ended">:$early_start,
    OptionalParameter<"DenseI64ArrayAttr", "In place of `vectors`, 1 or 2 for "
                      "each section of a row">:$section_vectors,
    Act_Flag<"One launch runs this and the concurrent kernels, if their "
             "variants at this position suit them too">:$joint);
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// The width of every schedule that reduces rows or stages its inputs. One
    /// that reduces only groups may have twice this.
    static constexpr int64_t kRowWidth = 8;
    /// In a `warp` or `block` team, the two vectors that a thread combines
    /// first are this many apart.
    static constexpr int64_t kPairDistance = 8;
    /// The rows that a `tile` team sums side by side.
    static constexpr int64_t kSumLanes = 16;
    /// The columns that go into one part of a sum over columns.
    static constexpr int64_t kColumnsPerPart = 32;

    bool takesWholeRows() const {
      return getTeam() == TeamKind::Warp || getTeam() == TeamKind::Block;
    }
    int64_t getVectors(unsigned section) const {
      return getSectionVectors() ? getSectionVectors()[section] : getVectors();
    }
    int64_t getMostThreads() const {
      return std::max(getBlockSize(), getMaxBlockSize());
    }
    /// Returns the rows that a block takes side by side.
    int64_t getRowLanes() const {
      return getTeam() == TeamKind::Tile ? getBlockSize() / getLanes() : 1;
    }
    /// For a `block` team, returns its lanes in each warp.
    int64_t getWarpLanes() const {
      return getLanes() != 0 ? getLanes() : TargetAttr::kWarpSize;
    }
    /// Returns whether the threads of a warp may be in several teams that take
    /// whole rows.
    bool sharesWarps() const {
      return getTeam() == TeamKind::Warp ||
             (getTeam() == TeamKind::Block && getLanes() != 0);
    }
    /// Returns whether a team may have more rows than are in flight.
    bool loopsOverRows() const {
      return (takesWholeRows() || getTeam() == TeamKind::Tile) &&
             (getTileRows() == 0 || getTileRows() > getRows() * getRowLanes());
    }
  }];
}

def Act_GuardAttr : Act_StructAttr<"Guard", "guard"> {
  let summary = "The sizes for which a variant is worth taking";
  let description = [{
    Rows and columns are counted after the launch has merged the loops that it
    can. A bound that is absent holds.

    ```mlir
    #guard = #act.guard<min_columns = 64, max_rows = 264>
    ```
  }];
  let parameters = (ins
    Act_Number<"0", "The fewest columns">:$min_columns,
    Act_Number<"0", "The most columns">:$max_columns,
    Act_Number<"0", "The fewest rows">:$min_rows,
    Act_Number<"0", "The most rows">:$max_rows,
    Act_Number<"0", "The most rows times columns">:$max_points);
}

def Act_VariantAttr : AttrDef<Act_Dialect, "Variant"> {
  let mnemonic = "variant";
  let summary = "A schedule, with a name and a guard";
  let description = [{
    A launch takes the first of a kernel's variants whose guard holds and whose
    schedule suits the operands. The name ends that of the GPU function.

    ```mlir
    #variant = #act.variant<"spread_v8" when <max_points = 65536>
        use <team = threads, access = aligned, width = 8, block_size = 256>>
    ```
  }];
  let parameters = (ins
    StringRefParameter<"What options and remarks call it">:$name,
    OptionalParameter<"GuardAttr", "When it is wanted">:$guard,
    AttrOrTypeParameter<"ScheduleAttr", "How it runs">:$schedule);
  let assemblyFormat = "`<` $name (`when` $guard^)? `use` $schedule `>`";
}

def Act_WaveAttr : Act_StructAttr<"Wave", "wave"> {
  let summary = "How many teams take whole rows in turns";
  let description = [{
    Such teams run for the whole launch, so there should be as many as the GPU
    holds at once. Each writes one part of every sum over rows, and so their
    number fixes the order of those sums. It is therefore the same for all
    variants and chips: that of a card with 132 multiprocessors.

    ```mlir
    #wave = #act.wave<columns = 6144, longest = 16384>
    ```
  }];
  let parameters = (ins
    AttrOrTypeParameter<"int64_t",
        "A multiprocessor takes the rows that come nearest to so many columns">:$columns,
    AttrOrTypeParameter<"int64_t",
        "A longer row is cut into blocks of half this, two to a multiprocessor">:$longest);
  let genVerifyDecl = 1;
}

def Act_LaunchAttr : Act_StructAttr<"Launch", "launch"> {
  let summary = "What a runtime must know of a launch, beyond its operands";
  let description = [{
    It stands on a `gpu.launch_func`, or on the call of a CPU kernel, under the
    name `act.launch`. The operands begin with the kernel's inputs and outputs.

    ```mlir
    #launch = #act.launch<inputs = 2, outputs = 1, description = "contiguous map">
    ```
  }];
  let parameters = (ins
    AttrOrTypeParameter<"int64_t", "Operands that are read">:$inputs,
    AttrOrTypeParameter<"int64_t", "Operands that are written">:$outputs,
    StringRefParameter<"What it does, for people">:$description,
    Act_Flag<"The kernel waits for its predecessor by itself">:$early_start);
}

#endif // ACT_DIALECT_ACT_IR_KERNELATTRS_TD
