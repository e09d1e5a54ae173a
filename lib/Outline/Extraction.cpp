//===- Extraction.cpp -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Copies the ops of a region into a function, and replaces them by a call.
//
//===----------------------------------------------------------------------===//

#include "Extraction.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::act;

/// Returns the type as which a compiled function takes `value`. Its one kind of
/// integer is an i64 that the runtime passes as a double, which holds any size.
/// Another i64 may need all its bits, and so goes as a tensor.
static Type getParameterType(Value value) {
  Type type = value.getType(), i64 = IntegerType::get(value.getContext(), 64);
  if (type == i64 &&
      llvm::none_of(value.getUsers(),
                    llvm::IsaPred<arith::IndexCastOp, tensor::FromElementsOp>))
    return RankedTensorType::get({}, i64);
  return type.isIndex() ||
                 (type.isSignlessInteger() && type.getIntOrFloatBitWidth() < 64)
             ? i64
             : type;
}

/// Converts `value` to or from its parameter's type.
static Value convert(OpBuilder &builder, Location loc, Value value, Type type) {
  if (value.getType() == type)
    return value;
  if (isa<TensorType>(type))
    return tensor::FromElementsOp::create(builder, loc, type, value);
  if (isa<TensorType>(value.getType()))
    return tensor::ExtractOp::create(builder, loc, value, ValueRange());
  return getValueOrCreateCastToIndexLike(builder, loc, type, value);
}

Extraction::Extraction(const Members &members, const Roles &roles)
    : members(members) {
  SetVector<Value> read;
  for (Operation *op : members) {
    roles.forEachInput(op, [&](Value input) {
      if (!members.contains(input.getDefiningOp()))
        read.insert(input);
    });
    for (Value result : op->getResults()) {
      bool escapes = false;
      roles.forEachUser(
          result, [&](Operation *user) { escapes |= !members.contains(user); });
      if (escapes)
        outputs.push_back(result);
    }
  }
  // A function can ask its own arguments for their extents.
  auto isAskedOfInput = [&](Value input) {
    auto dim = input.getDefiningOp<tensor::DimOp>();
    return dim && read.contains(dim.getSource()) &&
           roles.get(dim.getIndex().getDefiningOp()) == Role::Shared &&
           dim.getConstantIndex();
  };
  llvm::copy_if(read, std::back_inserter(inputs), std::not_fn(isAskedOfInput));

  Location loc = members.front()->getLoc();
  OpBuilder builder(loc.getContext());
  function = func::FuncOp::create(
      loc, "region",
      builder.getFunctionType(llvm::map_to_vector(inputs, getParameterType),
                              ValueRange(outputs).getTypes()));
  builder.setInsertionPointToEnd(function->addEntryBlock());
  for (auto [input, argument] : llvm::zip(inputs, function->getArguments()))
    mapping.map(input, convert(builder, loc, argument, input.getType()));
  for (Operation *op : members)
    copy(builder, op);
  func::ReturnOp::create(builder, members.back()->getLoc(),
                         llvm::map_to_vector(outputs, [&](Value output) {
                           return mapping.lookup(output);
                         }));
}

void Extraction::copy(OpBuilder &builder, Operation *op) {
  for (Value value : getUsedValues(op))
    if (!mapping.contains(value))
      copy(builder, value.getDefiningOp());
  builder.clone(*op, mapping);
  copied.push_back(op);
}

func::CallOp
Extraction::replaceByCall(func::FuncOp callee,
                          function_ref<void(Operation *)> beforeErasing) {
  OpBuilder builder(members.back());
  Location loc = members.back()->getLoc();
  SmallVector<Value> arguments;
  for (auto [input, type] : llvm::zip_equal(inputs, callee.getArgumentTypes()))
    arguments.push_back(convert(builder, loc, input, type));
  auto call = func::CallOp::create(builder, loc, callee, arguments);
  for (auto [output, result] : llvm::zip_equal(outputs, call.getResults()))
    output.replaceAllUsesWith(result);
  for (Operation *op : llvm::reverse(copied)) {
    if (op->use_empty()) {
      beforeErasing(op);
      op->erase();
    }
  }
  return call;
}
