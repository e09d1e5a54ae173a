//===- GenerateVjp.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Reverse-mode differentiation of a function, op by op.
//
//===----------------------------------------------------------------------===//

#include "OpVjp.h"
#include "act/Dialect/Act/IR/ActOps.h"
#include "act/Dialect/Act/Transforms/Generics.h"
#include "act/Dialect/Act/Transforms/Passes.h"
#include "act/Dialect/Act/Transforms/Regions.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::act {
#define GEN_PASS_DEF_GENERATEVJPPASS
#include "act/Dialect/Act/Transforms/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;

static bool isDifferentiable(Type type) {
  return isa<FloatType, RankedTensorType>(type) &&
         isActFloat(getElementTypeOrSelf(type));
}

/// Returns the values of `block` that vary with `variables`. Integers have no
/// gradient, but any other type may carry floats.
static DenseSet<Value> findActiveValues(Block &block,
                                        ArrayRef<Value> variables) {
  DenseSet<Value> active(variables.begin(), variables.end());
  for (Operation &op : block) {
    // Walking also finds the values that a region captures.
    WalkResult walk = op.walk([&](Operation *nested) {
      return llvm::any_of(nested->getOperands(),
                          [&](Value value) { return active.contains(value); })
                 ? WalkResult::interrupt()
                 : WalkResult::advance();
    });
    if (!walk.wasInterrupted())
      continue;
    for (Value result : op.getResults())
      if (!getElementTypeOrSelf(result).isIntOrIndex())
        active.insert(result);
  }
  return active;
}

/// Appends to `block`, which has no terminator, the gradients of `variables`
/// given the cotangents of `outputs`.
static FailureOr<SmallVector<Value>> buildBackward(Block &block,
                                                   ArrayRef<Value> variables,
                                                   ValueRange outputs,
                                                   ValueRange seeds) {
  OpBuilder builder = OpBuilder::atBlockEnd(&block);
  DenseSet<Value> active = findActiveValues(block, variables);
  DenseMap<Value, Value> cotangents;
  auto accumulate = [&](Value value, Value term) {
    if (!term || !active.contains(value))
      return;
    Value &sum = cotangents[value];
    sum = sum ? arith::AddFOp::create(builder, term.getLoc(), sum, term) : term;
  };

  SmallVector<Operation *> forward =
      llvm::to_vector(llvm::make_pointer_range(block));
  for (auto [output, seed] : llvm::zip_equal(outputs, seeds))
    accumulate(output, seed);
  for (Operation *op : llvm::reverse(forward)) {
    SmallVector<Value> incoming =
        llvm::map_to_vector(op->getResults(), [&](Value result) {
          return cotangents.lookup(result);
        });
    if (llvm::none_of(incoming, [](Value value) { return value != nullptr; }))
      continue;
    SmallVector<int64_t> wrt;
    for (OpOperand &operand : op->getOpOperands())
      if (active.contains(operand.get()))
        wrt.push_back(operand.getOperandNumber());
    if (wrt.empty() || !llvm::all_of(wrt, [&](int64_t index) {
          return isDifferentiable(op->getOperand(index).getType());
        }))
      return op->emitOpError("has no derivative rule");

    FailureOr<SmallVector<Value>> gradients =
        buildOpVjp(builder, op, incoming, wrt);
    if (failed(gradients))
      return failure();
    for (auto [index, gradient] : llvm::zip_equal(wrt, *gradients))
      accumulate(op->getOperand(index), gradient);
  }

  return llvm::map_to_vector(variables, [&](Value variable) {
    Value gradient = cotangents.lookup(variable);
    return gradient ? gradient : buildZerosLike(builder, variable);
  });
}

namespace {
struct GenerateVjpPass : act::impl::GenerateVjpPassBase<GenerateVjpPass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<func::FuncOp> function = findFunction();
    if (failed(function) || failed(generate(*function)))
      signalPassFailure();
  }

private:
  FailureOr<func::FuncOp> findFunction();
  FailureOr<SmallVector<int64_t>> getVariables(func::FuncOp function);
  LogicalResult generate(func::FuncOp function);
};
} // namespace

FailureOr<func::FuncOp> GenerateVjpPass::findFunction() {
  ModuleOp module = getOperation();
  if (funcName.empty()) {
    auto functions = module.getOps<func::FuncOp>();
    if (!llvm::hasSingleElement(functions))
      return emitError(module.getLoc())
             << "the module has " << llvm::range_size(functions)
             << " functions; name one with func=";
    return *functions.begin();
  }
  if (auto function = module.lookupSymbol<func::FuncOp>(funcName))
    return function;
  return emitError(module.getLoc())
         << "func=" << funcName << " names no function of the module";
}

FailureOr<SmallVector<int64_t>>
GenerateVjpPass::getVariables(func::FuncOp function) {
  ArrayRef<Type> types = function.getArgumentTypes();
  SmallVector<int64_t> variables;
  for (int64_t index : wrt) {
    if (index < 0 || index >= static_cast<int64_t>(types.size()))
      return emitError(function.getLoc())
             << "wrt names argument " << index << ", but @"
             << function.getName() << " has " << types.size() << " arguments";
    if (!isDifferentiable(types[index]))
      return emitError(function.getLoc())
             << "wrt names argument " << index << ", whose type "
             << types[index] << " has no gradient";
    if (llvm::is_contained(variables, index))
      return emitError(function.getLoc())
             << "wrt names argument " << index << " twice";
    variables.push_back(index);
  }
  if (wrt.empty())
    for (auto [index, type] : llvm::enumerate(types))
      if (isa<TensorType>(type) && isDifferentiable(type))
        variables.push_back(index);
  if (variables.empty())
    return emitError(function.getLoc())
           << "@" << function.getName()
           << " has no float tensor argument; name arguments with wrt=";
  return variables;
}

LogicalResult GenerateVjpPass::generate(func::FuncOp function) {
  Location loc = function.getLoc();
  std::string name = (function.getName() + "_vjp").str();
  if (getOperation().lookupSymbol(name))
    return emitError(loc) << "@" << name << " already exists";
  if (!function.getBody().hasOneBlock())
    return emitError(loc) << "@" << function.getName()
                          << " needs a body of one block to be differentiated";
  if (!isa<func::ReturnOp>(function.front().back()))
    return emitError(loc) << "@" << function.getName()
                          << " must end in 'func.return' to be differentiated";
  for (Type type : function.getResultTypes())
    if (!isDifferentiable(type))
      return emitError(loc)
             << "a result of type " << type << " has no cotangent";
  FailureOr<SmallVector<int64_t>> positions = getVariables(function);
  if (failed(positions))
    return failure();

  SmallVector<Type> inputs(function.getResultTypes());
  llvm::append_range(inputs, function.getArgumentTypes());
  SmallVector<Type> results =
      llvm::map_to_vector(*positions, [&](int64_t index) {
        return function.getArgumentTypes()[index];
      });
  IRRewriter rewriter(&getContext());
  rewriter.setInsertionPointAfter(function);
  auto vjp = func::FuncOp::create(rewriter, loc, name,
                                  rewriter.getFunctionType(inputs, results));
  if (isRegion(function))
    vjp->setAttr(kRegionAttrName, rewriter.getUnitAttr());
  Block *block = vjp.addEntryBlock();
  ValueRange seeds = block->getArguments().take_front(function.getNumResults());
  ValueRange arguments = block->getArguments().drop_front(seeds.size());

  IRMapping mapping;
  mapping.map(function.getArguments(), arguments);
  rewriter.setInsertionPointToEnd(block);
  for (Operation &op : function.front().without_terminator())
    rewriter.clone(op, mapping);
  // A terminator follows the results through the rewriting.
  Operation *terminator = rewriter.clone(function.front().back(), mapping);
  normalizeTensorOps(*block);
  for (auto generic : block->getOps<linalg::GenericOp>())
    if (isMap(generic))
      passCaptures(generic);
  SmallVector<Value> outputs = terminator->getOperands();
  terminator->erase();

  SmallVector<Value> variables = llvm::map_to_vector(
      *positions, [&](int64_t index) { return arguments[index]; });

  FailureOr<SmallVector<Value>> gradients =
      buildBackward(*block, variables, outputs, seeds);
  if (failed(gradients)) {
    vjp.erase();
    return failure();
  }
  func::ReturnOp::create(rewriter, loc, *gradients);
  // Drops the part of the forward computation that no gradient needs.
  (void)runRegionDCE(rewriter, vjp->getRegions());
  return success();
}
