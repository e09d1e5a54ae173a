//===- ActOps.cpp ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The generated op definitions, and the syntax of their types.
//
//===----------------------------------------------------------------------===//

#include "act/Dialect/Act/IR/ActOps.h"

#include "OpSupport.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/ViewLikeInterface.h"

using namespace mlir;
using namespace mlir::act;

using UnresolvedOperands = ArrayRef<OpAsmParser::UnresolvedOperand>;

static ParseResult parseVariants(OpAsmParser &parser, ArrayAttr &variants) {
  SmallVector<Attribute> list;
  auto parseOne = [&] {
    VariantAttr variant;
    ParseResult result = parser.parseCustomAttributeWithFallback(variant);
    list.push_back(variant);
    return result;
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseOne))
    return failure();
  variants = parser.getBuilder().getArrayAttr(list);
  return success();
}

static void printVariants(OpAsmPrinter &printer, Operation *,
                          ArrayAttr variants) {
  printer << '[';
  printer.increaseIndent();
  llvm::interleave(
      variants.getAsRange<VariantAttr>(), printer,
      [&](VariantAttr variant) {
        printer.printNewline();
        printer.printStrippedAttrOrType(variant);
      },
      ",");
  printer.decreaseIndent();
  printer.printNewline();
  printer << ']';
}

// Inside an `oilist`, the generated parser would not read the short form
// `[0, 1]`.
static ParseResult parseWrt(OpAsmParser &parser, DenseI64ArrayAttr &wrt) {
  return parser.parseCustomAttributeWithFallback(wrt);
}

static void printWrt(OpAsmPrinter &printer, Operation *,
                     DenseI64ArrayAttr wrt) {
  printer.printStrippedAttrOrType(wrt);
}

/// Parses a functional type, or the one type that `numInputs` operands and
/// `numResults` results share. With `anyNumResults`, the verifier counts them.
static FailureOr<FunctionType> parseTypes(OpAsmParser &parser,
                                          unsigned numInputs,
                                          unsigned numResults,
                                          bool anyNumResults = false) {
  SMLoc loc = parser.getCurrentLocation();
  Type type;
  if (parser.parseType(type))
    return failure();
  auto function = dyn_cast<FunctionType>(type);
  if (!function)
    return FunctionType::get(type.getContext(),
                             SmallVector<Type>(numInputs, type),
                             SmallVector<Type>(numResults, type));
  if (function.getNumInputs() != numInputs)
    return parser.emitError(loc) << "has " << numInputs << " operands but "
                                 << function.getNumInputs() << " operand types";
  if (!anyNumResults && function.getNumResults() != numResults)
    return parser.emitError(loc) << "has " << numResults << " results but "
                                 << function.getNumResults() << " result types";
  return function;
}

static void printTypes(OpAsmPrinter &printer, Operation *op) {
  SmallVector<Type> types(op->getOperandTypes());
  llvm::append_range(types, op->getResultTypes());
  if (llvm::all_equal(types))
    printer << types.front();
  else
    printer.printFunctionalType(op);
}

static ParseResult parseActivationTypes(OpAsmParser &parser,
                                        UnresolvedOperands inputs,
                                        SmallVectorImpl<Type> &inputTypes,
                                        Type &resultType) {
  FailureOr<FunctionType> type = parseTypes(parser, inputs.size(), 1);
  if (failed(type))
    return failure();
  llvm::append_range(inputTypes, type->getInputs());
  resultType = type->getResult(0);
  return success();
}

static ParseResult parseVjpTypes(OpAsmParser &parser, UnresolvedOperands inputs,
                                 DenseI64ArrayAttr wrt, Type &cotangentType,
                                 SmallVectorImpl<Type> &inputTypes,
                                 SmallVectorImpl<Type> &gradientTypes) {
  FailureOr<FunctionType> type =
      parseTypes(parser, inputs.size() + 1, wrt ? wrt.size() : inputs.size(),
                 /*anyNumResults=*/true);
  if (failed(type))
    return failure();
  cotangentType = type->getInput(0);
  llvm::append_range(inputTypes, type->getInputs().drop_front());
  llvm::append_range(gradientTypes, type->getResults());
  return success();
}

/// Parses the types of an op with a fixed number of operands and results.
static ParseResult parseFixedTypes(OpAsmParser &parser, ArrayRef<Type *> inputs,
                                   ArrayRef<Type *> results) {
  FailureOr<FunctionType> type =
      parseTypes(parser, inputs.size(), results.size());
  if (failed(type))
    return failure();
  for (auto [slot, parsed] : llvm::zip_equal(inputs, type->getInputs()))
    *slot = parsed;
  for (auto [slot, parsed] : llvm::zip_equal(results, type->getResults()))
    *slot = parsed;
  return success();
}

static ParseResult parseSplitTypes(OpAsmParser &parser, Type &packed,
                                   Type &first, Type &second) {
  return parseFixedTypes(parser, {&packed}, {&first, &second});
}

static ParseResult parseSplitVjpTypes(OpAsmParser &parser, Type &first,
                                      Type &second, Type &packed,
                                      Type &gradient) {
  return parseFixedTypes(parser, {&first, &second, &packed}, {&gradient});
}

// All four directives print the op's own types.
static constexpr auto printActivationTypes = [](OpAsmPrinter &printer,
                                                Operation *op, auto &&...) {
  printTypes(printer, op);
};
static constexpr auto printVjpTypes = printActivationTypes;
static constexpr auto printSplitTypes = printActivationTypes;
static constexpr auto printSplitVjpTypes = printActivationTypes;

#include "act/Dialect/Act/IR/ActInterfaces.cpp.inc"

/// Parses what follows `power_of_two`, which alone is a unit attribute.
static ParseResult parseScaleRounding(OpAsmParser &parser, Attribute &attr) {
  attr = parser.getBuilder().getUnitAttr();
  if (failed(parser.parseOptionalLParen()))
    return success();
  FailureOr<ScaleRounding> rounding = FieldParser<ScaleRounding>::parse(parser);
  if (failed(rounding))
    return failure();
  attr = ScaleRoundingAttr::get(parser.getContext(), *rounding);
  return parser.parseRParen();
}

static void printScaleRounding(OpAsmPrinter &printer, Operation *,
                               Attribute attr) {
  if (auto rounding = dyn_cast<ScaleRoundingAttr>(attr))
    printer.printStrippedAttrOrType(rounding);
}

#define GET_OP_CLASSES
#include "act/Dialect/Act/IR/ActOps.cpp.inc"
