//===- BufferizeResults.cpp -----------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Bufferizes fused functions into memory that the caller owns.
//
// One-shot bufferization falls back to a copy when it cannot prove a write
// safe, and leaves results with an identity layout. After fusion each stored
// tensor has exactly one place to go, so this pass needs no analysis and can
// promise no copy.
//
//===----------------------------------------------------------------------===//

#include "Fusion/Fusion.h"
#include "act/Codegen/Passes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::act {
#define GEN_PASS_DEF_BUFFERIZERESULTSPASS
#include "act/Codegen/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;

/// Returns a memref of any strides for a tensor, or of rank 0 for a scalar.
static MemRefType getStridedType(Type type) {
  auto tensorType = dyn_cast<RankedTensorType>(type);
  ArrayRef<int64_t> shape =
      tensorType ? tensorType.getShape() : ArrayRef<int64_t>();
  return MemRefType::get(
      shape, getElementTypeOrSelf(type),
      StridedLayoutAttr::get(
          type.getContext(), ShapedType::kDynamic,
          SmallVector<int64_t>(shape.size(), ShapedType::kDynamic)));
}

namespace {
class Bufferizer {
public:
  Bufferizer(func::FuncOp function, SymbolTable &symbols)
      : function(function), symbols(symbols),
        builder(function.getLoc(), function.front().getTerminator()) {}

  LogicalResult run();

private:
  /// Lets the tensor that `use` stores be computed into `buffer`.
  LogicalResult assignDestination(OpOperand &use, Value buffer);
  LogicalResult addResults();
  Value getBuffer(Value tensor);
  Value createBuffer(Value tensor);
  void bufferize(KernelOp op);
  void removeTensors();

  func::FuncOp function;
  SymbolTable &symbols;
  /// New ops go last, after every extent that they might use.
  ImplicitLocOpBuilder builder;
  DenseMap<Value, Value> buffers;
  SmallVector<Value> temporaries;
};
} // namespace

LogicalResult Bufferizer::assignDestination(OpOperand &use, Value buffer) {
  Value tensor = use.get();
  if (auto extract = tensor.getDefiningOp<tensor::ExtractOp>())
    return assignDestination(extract.getTensorMutable(), buffer);
  if (!isa_and_present<KernelOp, tensor::EmptyOp, tensor::InsertSliceOp>(
          tensor.getDefiningOp()) ||
      (!buffers.try_emplace(tensor, buffer).second &&
       !tensor.getDefiningOp<tensor::EmptyOp>()))
    return emitError(use.getOwner()->getLoc())
           << "storing operand " << use.getOperandNumber()
           << " would take a copy; run --act-fuse-kernels first";
  auto insert = tensor.getDefiningOp<tensor::InsertSliceOp>();
  if (!insert)
    return success();
  Value part = memref::SubViewOp::create(
      builder, buffer, insert.getMixedOffsets(), insert.getMixedSizes(),
      insert.getMixedStrides());
  return success(
      succeeded(assignDestination(insert.getDestMutable(), buffer)) &&
      succeeded(assignDestination(insert.getSourceMutable(), part)));
}

LogicalResult Bufferizer::addResults() {
  for (OpOperand &result : function.front().getTerminator()->getOpOperands()) {
    Value buffer = function.front().addArgument(
        getStridedType(result.get().getType()), function.getLoc());
    for (auto [dim, extent] :
         llvm::enumerate(resolveExtents(builder, result.get()))) {
      if (isa<Attribute>(extent))
        continue;
      Value matches = arith::CmpIOp::create(
          builder, arith::CmpIPredicate::eq,
          memref::DimOp::create(builder, buffer, dim), cast<Value>(extent));
      cf::AssertOp::create(
          builder, matches,
          llvm::formatv("dimension {0} of result {1} has the wrong extent", dim,
                        result.getOperandNumber())
              .str());
    }
    if (failed(assignDestination(result, buffer)))
      return failure();
  }
  return success();
}

Value Bufferizer::createBuffer(Value tensor) {
  auto tensorType = cast<RankedTensorType>(tensor.getType());
  auto type =
      MemRefType::get(tensorType.getShape(), tensorType.getElementType());
  if (auto slice = tensor.getDefiningOp<tensor::ExtractSliceOp>())
    return memref::SubViewOp::create(
        builder, getBuffer(slice.getSource()), slice.getMixedOffsets(),
        slice.getMixedSizes(), slice.getMixedStrides());
  if (auto constant = tensor.getDefiningOp<arith::ConstantOp>()) {
    OpBuilder detached(builder.getContext());
    auto global = memref::GlobalOp::create(
        detached, constant.getLoc(), (function.getName() + "_constant").str(),
        builder.getStringAttr("private"), type, constant.getValue(),
        /*constant=*/true, builder.getI64IntegerAttr(16));
    return memref::GetGlobalOp::create(
        builder, type, symbols.insert(global, function->getIterator()));
  }
  temporaries.push_back(memref::AllocOp::create(
      builder, resolveExtents(builder, tensor), tensorType.getElementType()));
  return temporaries.back();
}

Value Bufferizer::getBuffer(Value tensor) {
  if (!isa<TensorType>(tensor.getType()))
    return tensor;
  if (!buffers.contains(tensor)) {
    Value buffer = createBuffer(tensor);
    buffers[tensor] = buffer;
  }
  return buffers.lookup(tensor);
}

void Bufferizer::bufferize(KernelOp op) {
  SmallVector<Value> operands = op.getDpsInputs();
  llvm::append_range(operands, op.getResults());
  for (Value &operand : operands)
    operand = getBuffer(operand);
  OperationState state(op.getLoc(), op->getName(), operands, TypeRange(),
                       op->getAttrs());
  state.addRegion()->takeBody(op.getRegion());
  builder.create(state);
}

void Bufferizer::removeTensors() {
  Block &block = function.front();
  block.getTerminator()->setOperands({});
  for (auto dim : llvm::make_early_inc_range(block.getOps<tensor::DimOp>()))
    IRRewriter(dim).replaceOpWithNewOp<memref::DimOp>(
        dim, getBuffer(dim.getSource()), dim.getIndex());
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (isOpTriviallyDead(&op))
      op.erase();
}

LogicalResult Bufferizer::run() {
  Block &block = function.front();
  SmallVector<KernelOp> kernels(block.getOps<KernelOp>());
  // The old ops see the memrefs as tensors until they are gone.
  for (BlockArgument argument : block.getArguments()) {
    Type type = argument.getType();
    if (!isa<RankedTensorType>(type))
      continue;
    argument.setType(getStridedType(type));
    OpBuilder start = OpBuilder::atBlockBegin(&block);
    auto tensor = UnrealizedConversionCastOp::create(start, argument.getLoc(),
                                                     type, argument);
    argument.replaceAllUsesExcept(tensor.getResult(0), tensor);
    buffers[tensor.getResult(0)] = argument;
  }

  if (failed(addResults()))
    return failure();
  // A packing that is no result goes to a temporary, the outermost first.
  SmallVector<tensor::InsertSliceOp> inserts(
      block.getOps<tensor::InsertSliceOp>());
  for (tensor::InsertSliceOp insert : llvm::reverse(inserts)) {
    if (buffers.contains(insert) || insert->use_empty())
      continue;
    if (failed(assignDestination(*insert->use_begin(), createBuffer(insert))))
      return failure();
  }
  for (KernelOp kernel : kernels)
    bufferize(kernel);
  for (Value temporary : temporaries)
    memref::DeallocOp::create(builder, temporary);
  removeTensors();

  SmallVector<DictionaryAttr> attrs;
  function.getAllArgAttrs(attrs);
  attrs.resize(function.getNumArguments(), builder.getDictionaryAttr({}));
  attrs.append(
      function.getNumResults(),
      builder.getDictionaryAttr(NamedAttribute(
          ActDialect::ResultAttrHelper::getNameStr(), builder.getUnitAttr())));
  function.setType(builder.getFunctionType(block.getArgumentTypes(), {}));
  function.setAllArgAttrs(attrs);
  function.removeResAttrsAttr();

  for (Operation &op : block)
    if (llvm::any_of(op.getOperandTypes(), llvm::IsaPred<TensorType>))
      return emitError(op.getLoc())
             << "'" << op.getName()
             << "' op cannot be bufferized: it needs the "
                "value of a tensor on the host, or was not fused";
  return success();
}

namespace {
struct BufferizeResultsPass
    : act::impl::BufferizeResultsPassBase<BufferizeResultsPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (function.getBody().hasOneBlock() &&
          failed(Bufferizer(function, symbols).run()))
        return signalPassFailure();
  }
};
} // namespace
