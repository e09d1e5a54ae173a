//===- Activation.td ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The multiclass that turns one record into an activation op and its VJP.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_DIALECT_ACT_IR_ACTIVATION_TD
#define ACT_DIALECT_ACT_IR_ACTIVATION_TD

include "act/Dialect/Act/IR/ActBase.td"
include "act/Dialect/Act/IR/ActInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"

// These are described in ActOps.h.
def Act_OnRows : Act_Trait<"OnRows">;
def Act_OnPairs : Act_Trait<"OnPairs">;
def Act_OnePerRow : Act_Trait<"OnePerRow">;

// An operand of an activation. Those with a default are optional: they come
// last, and except in an op on rows together or not at all.
class Act_Input<string inputName, string defaultLiteral = "",
                bit mustBeNonNegative = false, bit holdsLabels = false> {
  string name = inputName;
  bit isLabel = holdsLabels;
  string initializer = "{\"" # name # "\", " #
      !if(!empty(defaultLiteral), "std::nullopt", defaultLiteral) # ", " #
      !if(mustBeNonNegative, "true", "false") # ", " #
      !if(holdsLabels, "true", "false") # "}";
}

// An operand with an integer for each row.
class Act_Label<string name> : Act_Input<name, holdsLabels = true>;

def Act_ValueOrLabels : AnyTypeOf<[Act_Value, RankedTensorOf<[I32, I64]>]>;

// An attribute that the formula takes as a `type`, from the call `accessor`.
class Act_Clause<string clauseKeyword, string type, string accessor,
                 Attr clauseAttr, string valueFormat> {
  string keyword = clauseKeyword;
  string cppType = type;
  string getter = accessor;
  Attr attr = clauseAttr;
  string format = "`" # keyword # "` " # valueFormat;
}

// A choice among the forms of an activation, written `keyword(case)`.
class Act_EnumClause<string name, string method, EnumAttr enumAttr,
                     string defaultCase>
    : Act_Clause<name, enumAttr.returnType, method # "()",
        DefaultValuedAttr<enumAttr, enumAttr.returnType # "::" # defaultCase>,
        "`` $" # name>;

class Act_FormulaOp<string mnemonic, list<string> overrides,
                    list<Trait> traits = []>
    : Act_Op<mnemonic, !listconcat(traits, [
        DeclareOpInterfaceMethods<Act_FormulaOpInterface, overrides>,
        DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                                  ["reifyResultShapes"]>])> {
  let hasVerifier = 1;

  code formulaOpDefinitions = [{
    LogicalResult $cppClass::reifyResultShapes(
        OpBuilder &builder, ReifiedRankedShapedTypeDims &shapes) {
      return detail::reifyFormulaShapes(*this, builder, shapes);
    }
  }];
}

// Defines `NAME#Op` and `NAME#VjpOp`. All that is left to write is
// `NAME#Op::formula`, which takes a `Scalar` for each input, then the clauses.
multiclass Act_Activation<string mnemonic, string opSummary, code opDescription,
                          list<Act_Input> inputs,
                          list<Act_Clause> clauses = [],
                          list<Trait> opTraits = []> {
  defvar inputType = !if(!empty(!filter(input, inputs, input.isLabel)),
                         Act_Value, Act_ValueOrLabels);
  defvar clauseArguments = !dag(ins, !foreach(clause, clauses, clause.attr),
                                !foreach(clause, clauses, clause.keyword));
  defvar clauseFormats = !foreach(clause, clauses, clause.format);
  defvar formulaParameters = !listconcat(
      !foreach(input, inputs, "Scalar " # input.name),
      !foreach(clause, clauses, clause.cppType # " " # clause.keyword));
  defvar formulaArguments = !listconcat(
      !foreach(i, !range(inputs), "inputs[" # i # "]"),
      !foreach(clause, clauses, clause.getter));

  defvar sharedDeclarations = [{
    /// Applies the formula, with this op's clauses, to all of the inputs.
    Scalar applyFormula(ArrayRef<Scalar> inputs);
  }];
  defvar sharedDefinitions = [{
    Scalar $cppClass::applyFormula(ArrayRef<Scalar> inputs) {
      return }] # NAME # "Op::formula(" # !interleave(formulaArguments, ", ") # [{);
    }
    SmallVector<NamedOperand> $cppClass::getNonNegativeOperands() {
      return detail::getNonNegativeInputs(}] # NAME # [{Op::kInputs, getInputs());
    }
  }];

  def Op : Act_FormulaOp<mnemonic, ["getNonNegativeOperands"],
      opTraits # [DeclareOpInterfaceMethods<Act_VjpProviderOpInterface>]> {
    let summary = opSummary;
    let description = opDescription;
    let arguments = !con((ins Variadic<inputType>:$inputs), clauseArguments);
    let results = (outs Act_Value:$result);
    let assemblyFormat = "$inputs " #
        !if(!empty(clauses), "", "oilist(" # !interleave(clauseFormats, "|") # ")") #
        [{ attr-dict `:`
        custom<ActivationTypes>(ref($inputs), type($inputs), type($result))
    }];
    let hasFolder = 1;
    let hasCanonicalizeMethod = 1;

    let extraClassDeclaration = sharedDeclarations #
        "static constexpr InputInfo kInputs[] = {" #
        !interleave(!foreach(input, inputs, input.initializer), ", ") # "};\n" #
        "static Scalar formula(" # !interleave(formulaParameters, ", ") # ");";

    let extraClassDefinition = formulaOpDefinitions # sharedDefinitions # [{
      LogicalResult $cppClass::verify() {
        return detail::verifyActivation(*this, kInputs);
      }
      Scalar $cppClass::buildFormula(unsigned, ArrayRef<Scalar> elements) {
        return applyFormula(detail::addDefaults(kInputs, elements));
      }
      OpFoldResult $cppClass::fold(FoldAdaptor adaptor) {
        return detail::foldFormula(*this, 0, adaptor.getOperands());
      }
      LogicalResult $cppClass::canonicalize($cppClass op,
                                            PatternRewriter &rewriter) {
        return detail::dropDefaults(op, kInputs, op.getInputs(), rewriter);
      }
      SmallVector<Value> $cppClass::buildVjp(
          OpBuilder &builder, ValueRange cotangents, ArrayRef<int64_t> wrt) {
        return detail::createVjp(*this, }] # NAME # [{VjpOp::getOperationName(),
                                 builder, cotangents, wrt);
      }
    }];
  }

  def VjpOp : Act_FormulaOp<mnemonic # "_vjp",
      ["getNonNegativeOperands", "getShapeSource"], opTraits> {
    let summary = "Vector-Jacobian product of `act." # mnemonic # "`";
    let description = "Takes the cotangent, then the operands of `act." #
        mnemonic # "`. The gradients are derived from that op's formula.";
    let arguments = !con(
        (ins Act_Value:$cotangent, Variadic<inputType>:$inputs),
        clauseArguments, (ins OptionalAttr<DenseI64ArrayAttr>:$wrt));
    let results = (outs Variadic<Act_Value>:$gradients);
    let assemblyFormat = "$cotangent `,` $inputs oilist(" #
        !interleave(!listconcat(clauseFormats, ["`wrt` custom<Wrt>($wrt)"]), "|") # [{)
        attr-dict `:`
        custom<VjpTypes>(ref($inputs), ref($wrt), type($cotangent),
                         type($inputs), type($gradients))
    }];
    let hasFolder = 1;
    let hasCanonicalizeMethod = 1;

    let extraClassDeclaration = sharedDeclarations # [{
      /// Returns, for each gradient, the position of its input.
      SmallVector<int64_t> getDifferentiatedInputs() {
        return detail::resolveWrt(getWrt(), getInputs());
      }
    }];

    defvar forwardInputs = NAME # "Op::kInputs";
    let extraClassDefinition = formulaOpDefinitions # sharedDefinitions # [{
      LogicalResult $cppClass::verify() {
        return detail::verifyVjp(*this, }] # forwardInputs # [{,
                                 getDifferentiatedInputs());
      }
      Value $cppClass::getShapeSource(unsigned index) {
        return getInputs()[getDifferentiatedInputs()[index]];
      }
      Scalar $cppClass::buildFormula(unsigned index, ArrayRef<Scalar> elements) {
        return detail::buildGradient(
            }] # forwardInputs # [{, elements, getDifferentiatedInputs()[index],
            [&](ArrayRef<Scalar> inputs) { return applyFormula(inputs); },
            hasTrait<OnePerRow>());
      }
      LogicalResult $cppClass::fold(FoldAdaptor adaptor,
                                    SmallVectorImpl<OpFoldResult> &results) {
        return detail::foldFormulas(*this, adaptor.getOperands(), results);
      }
      LogicalResult $cppClass::canonicalize($cppClass op,
                                            PatternRewriter &rewriter) {
        return detail::simplifyVjp(op, }] # forwardInputs # [{,
                                   op.getDifferentiatedInputs(), rewriter);
      }
    }];
  }
}

#endif // ACT_DIALECT_ACT_IR_ACTIVATION_TD
