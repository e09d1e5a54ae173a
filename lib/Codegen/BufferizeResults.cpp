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

#include "act/Codegen/Passes.h"
#include "act/Dialect/Act/IR/Formats.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::act {
#define GEN_PASS_DEF_BUFFERIZERESULTSPASS
#include "act/Codegen/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;

static bool holdsBooleans(Type type) {
  return getElementTypeOrSelf(type).isInteger(1);
}

/// Returns whether the elements of `type` are less than the byte that each
/// takes in memory. Only fusion puts two in one.
static bool isWidened(Type type) {
  return holdsBooleans(type) || isFloat4(type);
}

static Type getStoredType(Type type) {
  return isWidened(type) ? IntegerType::get(type.getContext(), 8)
                         : getElementTypeOrSelf(type);
}

/// Returns the extents of a tensor that kernels write, or none for a scalar.
static SmallVector<OpFoldResult> getExtents(Value value) {
  while (isa<TensorType>(value.getType())) {
    if (auto insert = value.getDefiningOp<InsertViewOp>())
      value = insert.getDest();
    else if (auto kernel = value.getDefiningOp<KernelOp>())
      value = kernel.getOutputs()[cast<OpResult>(value).getResultNumber()];
    else
      break;
  }
  auto empty = value.getDefiningOp<tensor::EmptyOp>();
  return empty ? empty.getMixedSizes() : SmallVector<OpFoldResult>();
}

/// Returns a memref of any strides for a tensor, or of rank 0 for a scalar.
static MemRefType getStridedType(Type type) {
  auto tensorType = dyn_cast<RankedTensorType>(type);
  ArrayRef<int64_t> shape =
      tensorType ? tensorType.getShape() : ArrayRef<int64_t>();
  return MemRefType::get(
      shape, getStoredType(type),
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
  if (auto tiles = tensor.getDefiningOp<TileScalesOp>())
    return assignDestination(
        tiles.getScalesMutable(),
        TiledViewOp::create(builder, buffer, tiles.getLayout(),
                            getExtents(tiles.getScales())));
  if (!isa_and_present<KernelOp, tensor::EmptyOp, InsertViewOp>(
          tensor.getDefiningOp()) ||
      (!buffers.try_emplace(tensor, buffer).second &&
       !tensor.getDefiningOp<tensor::EmptyOp>()))
    return emitError(use.getOwner()->getLoc())
           << "storing operand " << use.getOperandNumber()
           << " would take a copy; run --act-fuse-kernels first";
  auto insert = tensor.getDefiningOp<InsertViewOp>();
  if (!insert)
    return success();
  Value part = ExtractViewOp::create(builder, buffer, insert.getWindow());
  return success(
      succeeded(assignDestination(insert.getDestMutable(), buffer)) &&
      succeeded(assignDestination(insert.getSourceMutable(), part)));
}

LogicalResult Bufferizer::addResults() {
  for (OpOperand &result : function.front().getTerminator()->getOpOperands()) {
    Value buffer = function.front().addArgument(
        getStridedType(result.get().getType()), function.getLoc());
    auto tiles = result.get().getDefiningOp<TileScalesOp>();
    SmallVector<OpFoldResult> extents =
        getExtents(tiles ? tiles.getScales() : result.get());
    if (tiles && extents.size() >= 2)
      extents =
          getTiledExtents(builder, tiles.getLoc(), tiles.getLayout(), extents);
    for (auto [dim, extent] : llvm::enumerate(extents)) {
      if (!cast<MemRefType>(buffer.getType()).isDynamicDim(dim))
        continue;
      Value matches = arith::CmpIOp::create(
          builder, arith::CmpIPredicate::eq,
          memref::DimOp::create(builder, buffer, dim),
          getValueOrCreateConstantIndexOp(builder, function.getLoc(), extent));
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
  auto type = MemRefType::get(tensorType.getShape(), getStoredType(tensorType));
  if (auto view = tensor.getDefiningOp<ExtractViewOp>())
    return ExtractViewOp::create(builder, getBuffer(view.getSource()),
                                 view.getWindow());

  if (auto constant = tensor.getDefiningOp<arith::ConstantOp>()) {
    Attribute data = constant.getValue();
    if (holdsBooleans(tensorType))
      data = cast<DenseIntElementsAttr>(data).mapValues(
          type.getElementType(),
          [](const APInt &truth) { return truth.zext(8); });
    OpBuilder detached(builder.getContext());
    auto global = memref::GlobalOp::create(
        detached, constant.getLoc(), (function.getName() + "_constant").str(),
        builder.getStringAttr("private"), type, data,
        /*constant=*/true, builder.getI64IntegerAttr(16));
    return memref::GetGlobalOp::create(
        builder, type, symbols.insert(global, function->getIterator()));
  }
  temporaries.push_back(memref::AllocOp::create(builder, getExtents(tensor),
                                                type.getElementType()));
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

/// Makes the body of `op` take and yield bytes in place of narrower elements.
static void widenToBytes(KernelOp op) {
  Block &body = *op.getBody();
  ImplicitLocOpBuilder builder =
      ImplicitLocOpBuilder::atBlockBegin(op.getLoc(), &body);
  Type byte = builder.getI8Type();
  auto getBits = [&](Type type) {
    return builder.getIntegerType(type.getIntOrFloatBitWidth());
  };
  for (BlockArgument element : body.getArguments()) {
    Type type = element.getType();
    if (!isWidened(type))
      continue;
    element.setType(byte);
    Operation *bits =
        holdsBooleans(type)
            ? arith::CmpIOp::create(
                  builder, arith::CmpIPredicate::ne, element,
                  arith::ConstantIntOp::create(builder, byte, 0))
            : arith::TruncIOp::create(builder, getBits(type), element);
    element.replaceAllUsesExcept(
        builder.createOrFold<arith::BitcastOp>(type, bits->getResult(0)), bits);
  }
  builder.setInsertionPoint(&body.back());
  for (auto [output, yielded] :
       llvm::zip_equal(op.getOutputs(), body.back().getOpOperands()))
    if (isWidened(output.getType()))
      yielded.set(arith::ExtUIOp::create(
          builder, byte,
          builder.createOrFold<arith::BitcastOp>(
              getBits(yielded.get().getType()), yielded.get())));
}

void Bufferizer::bufferize(KernelOp op) {
  widenToBytes(op);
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
  // Pieces that make no result go to a temporary, the last first.
  SmallVector<InsertViewOp> inserts(block.getOps<InsertViewOp>());
  for (InsertViewOp insert : llvm::reverse(inserts)) {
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
  FunctionType given = function.getFunctionType();
  StringRef name = ActDialect::ElementAttrHelper::getNameStr();
  SmallVector<Attribute> elements =
      llvm::map_to_vector(llvm::seq(given.getNumResults()), [&](unsigned i) {
        return function.getResultAttr(i, name);
      });
  function.setType(builder.getFunctionType(block.getArgumentTypes(), {}));
  function.setAllArgAttrs(attrs);
  for (auto [i, type] : llvm::enumerate(
           llvm::concat<const Type>(given.getInputs(), given.getResults())))
    if (holdsBooleans(type))
      function.setArgAttr(i, name, TypeAttr::get(builder.getI1Type()));
  for (auto [i, element] : llvm::enumerate(elements))
    if (element)
      function.setArgAttr(given.getNumInputs() + i, name, element);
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
