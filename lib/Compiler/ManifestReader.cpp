//===- ManifestReader.cpp -------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Flattens each host function into instructions, checks and launches.
//
//===----------------------------------------------------------------------===//

#include "ManifestReader.h"

#include "InstructionBuilder.h"
#include "act/Dialect/Act/IR/ActOps.h"
#include "act/Dialect/Act/IR/Formats.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::act;
using actrt::Opcode;
using actrt::ValueId;

static actrt::ElementType getElementType(Type type) {
  const actrt::ElementFormat *format = findFormat(getElementTypeOrSelf(type));
  // What is left is an index, in a temporary.
  return format ? format->type : actrt::ElementType::I64;
}

/// Returns whether `op` copies a constant to the device. The runtime does that
/// when it loads the program.
static bool isUpload(Operation *op) {
  auto copy = dyn_cast<gpu::MemcpyOp>(op);
  return copy && copy.getSrc().getDefiningOp<memref::GetGlobalOp>();
}

/// Returns whether `op` gives a size the 32 bits that a launch takes it in.
static bool isSizeOfSharedMemory(Operation *op) {
  return isa<arith::ConstantOp, arith::IndexCastOp>(op) &&
         op->getResultTypes().front().isInteger(32) &&
         llvm::all_of(op->getUsers(), [&](Operation *user) {
           auto launch = dyn_cast<gpu::LaunchFuncOp>(user);
           return launch &&
                  launch.getDynamicSharedMemorySize() == op->getResult(0) &&
                  !llvm::is_contained(launch.getKernelOperands(),
                                      op->getResult(0));
         });
}

static bool isTemporary(Operation *op) {
  return isa<gpu::AllocOp, memref::AllocOp>(op) &&
         llvm::none_of(op->getUsers(), isUpload);
}

namespace {
class FunctionReader {
public:
  explicit FunctionReader(func::FuncOp source) : source(source) {}

  FailureOr<actrt::Function> read();

private:
  actrt::View getDenseView(actrt::BufferId buffer,
                           ArrayRef<OpFoldResult> extents);

  void readSignature();
  LogicalResult readBlock(Block &block, ValueId condition);
  /// Returns whether `op` allocates, frees, views or measures memory.
  bool readView(Operation *op);
  LogicalResult readCheck(cf::AssertOp op);
  actrt::Launch &readLaunch(Operation *op, StringRef kernel,
                            ValueRange operands, ValueId condition,
                            ValueId gridSize);
  void readGpuLaunch(gpu::LaunchFuncOp op, ValueId condition);

  actrt::BufferId getNumExternalBuffers() const {
    return function.arguments.size() + function.results.size();
  }

  func::FuncOp source;
  actrt::Function function;
  InstructionBuilder builder{function.instructions};
  size_t numTemporaries = 0;
  DenseMap<Value, actrt::View> views;
};
} // namespace

actrt::View FunctionReader::getDenseView(actrt::BufferId buffer,
                                         ArrayRef<OpFoldResult> extents) {
  actrt::View view{buffer,
                   false,
                   builder.emit(Opcode::Constant, 0),
                   builder.get(extents),
                   {}};
  ValueId stride = builder.emit(Opcode::Constant, 1);
  for (ValueId extent : llvm::reverse(view.extents)) {
    view.strides.insert(view.strides.begin(), stride);
    stride = builder.emit(Opcode::Mul, stride, extent);
  }
  return view;
}

void FunctionReader::readSignature() {
  for (BlockArgument argument : source.getArguments()) {
    unsigned buffer = argument.getArgNumber();
    auto type = dyn_cast<MemRefType>(argument.getType());
    actrt::Parameter parameter{getElementType(argument.getType()), !type, {}};
    if (auto element = source.getArgAttrOfType<TypeAttr>(
            buffer, ActDialect::ElementAttrHelper::getNameStr()))
      parameter.type = getElementType(element.getValue());
    if (type) {
      actrt::View &view = views[argument];
      view.buffer = buffer;
      view.offset = builder.emit(Opcode::Constant, 0);
      for (auto [dim, extent] : llvm::enumerate(type.getShape())) {
        bool isDynamic = ShapedType::isDynamic(extent);
        parameter.shape.push_back(isDynamic ? actrt::Parameter::kDynamic
                                            : extent);
        view.extents.push_back(isDynamic
                                   ? builder.emit(Opcode::Extent, buffer, dim)
                                   : builder.emit(Opcode::Constant, extent));
        view.strides.push_back(builder.emit(Opcode::Stride, buffer, dim));
      }
    } else {
      builder.map(argument, builder.emit(Opcode::Scalar, buffer));
    }

    if (!source.getArgAttr(buffer,
                           ActDialect::ResultAttrHelper::getNameStr())) {
      function.arguments.push_back(std::move(parameter));
      continue;
    }
    function.results.push_back(std::move(parameter));
    // The checks replace the dynamic ones.
    function.resultExtents.push_back(views[argument].extents);
  }
}

bool FunctionReader::readView(Operation *op) {
  auto define = [&](actrt::View view) {
    views[op->getResult(0)] = std::move(view);
  };
  actrt::View from =
      op->getNumOperands() ? views.lookup(op->getOperand(0)) : actrt::View();
  bool isView = true;
  TypeSwitch<Operation *>(op)
      .Case<gpu::AllocOp, memref::AllocOp>([&](auto alloc) {
        if (!isTemporary(alloc))
          return;
        MemRefType type = alloc.getType();
        actrt::View view = getDenseView(
            getNumExternalBuffers() + function.temporaries.size(),
            getMixedValues(type.getShape(), alloc.getDynamicSizes(),
                           op->getContext()));
        ValueId size =
            view.extents.empty()
                ? builder.emit(Opcode::Constant, 1)
                : builder.emit(Opcode::Mul, view.strides[0], view.extents[0]);
        function.temporaries.push_back({getElementType(type), size});
        define(std::move(view));
      })
      .Case([&](memref::GetGlobalOp use) {
        auto global = SymbolTable::lookupNearestSymbolFrom<memref::GlobalOp>(
            op, use.getNameAttr());
        auto data = cast<DenseElementsAttr>(*global.getInitialValue());
        define(getDenseView(getNumExternalBuffers() + numTemporaries +
                                function.constants.size(),
                            getAsIndexOpFoldResult(op->getContext(),
                                                   use.getType().getShape())));
        function.constants.push_back(
            {getElementType(use.getType()),
             {data.getRawData().begin(), data.getRawData().end()}});
      })
      .Case([&](gpu::MemcpyOp upload) {
        isView = isUpload(upload);
        views[upload.getDst()] = views.lookup(upload.getSrc());
      })
      .Case<gpu::DeallocOp, memref::DeallocOp>([](auto) {})
      .Case([&](memref::CastOp) { define(from); })
      .Case([&](memref::ReinterpretCastOp view) {
        define({from.buffer, false, builder.get(view.getMixedOffsets().front()),
                builder.get(view.getMixedSizes()),
                builder.get(view.getMixedStrides())});
      })
      .Case([&](memref::SubViewOp view) {
        from.extents = builder.get(view.getMixedSizes());
        for (auto [stride, start, step] :
             llvm::zip_equal(from.strides, builder.get(view.getMixedOffsets()),
                             builder.get(view.getMixedStrides()))) {
          from.offset = builder.emit(Opcode::Add, from.offset,
                                     builder.emit(Opcode::Mul, start, stride));
          stride = builder.emit(Opcode::Mul, stride, step);
        }
        define(from);
      })
      .Case([&](memref::ExtractStridedMetadataOp metadata) {
        define({from.buffer, false, builder.emit(Opcode::Constant, 0), {}, {}});
        builder.map(metadata.getOffset(), from.offset);
        for (auto [result, id] :
             llvm::zip_equal(metadata.getSizes(), from.extents))
          builder.map(result, id);
        for (auto [result, id] :
             llvm::zip_equal(metadata.getStrides(), from.strides))
          builder.map(result, id);
      })
      .Case([&](memref::DimOp dim) {
        builder.map(dim, from.extents[*dim.getConstantIndex()]);
      })
      .Case([&](memref::ExtractAlignedPointerAsIndexOp address) {
        // An address is only tested for its alignment, or against a result's.
        // The runtime's own memory is aligned for any access, and is no result.
        builder.map(address, from.buffer < getNumExternalBuffers()
                                 ? builder.emit(Opcode::Address, from.buffer)
                                 : builder.emit(Opcode::Constant, 0));
      })
      .Default([&](Operation *) { isView = false; });
  return isView;
}

LogicalResult FunctionReader::readCheck(cf::AssertOp op) {
  if (matchPattern(op.getArg(), m_Zero()))
    return emitError(op.getLoc(), op.getMsg());
  ValueId comparison = builder.get(op.getArg());
  actrt::Instruction test = function.instructions[comparison];
  if (test.opcode == Opcode::Eq) {
    // The check of a result's extent is how the runtime learns it.
    for (unsigned side : {0, 1}) {
      actrt::Instruction operand = function.instructions[test.operands[side]];
      int64_t result =
          operand.operands[0] - static_cast<int64_t>(function.arguments.size());
      if (operand.opcode == Opcode::Extent && result >= 0) {
        function.resultExtents[result][operand.operands[1]] =
            test.operands[1 - side];
        return success();
      }
    }
  }
  if (!isa_and_present<arith::CmpIOp, arith::CmpFOp>(
          op.getArg().getDefiningOp()))
    comparison =
        builder.emit(Opcode::Ne, comparison, builder.emit(Opcode::Constant, 0));
  if (llvm::none_of(function.checks, [&](const actrt::Check &check) {
        return check.comparison == comparison;
      }))
    function.checks.push_back({comparison, op.getMsg().str()});
  return success();
}

actrt::Launch &FunctionReader::readLaunch(Operation *op, StringRef kernel,
                                          ValueRange operands,
                                          ValueId condition, ValueId gridSize) {
  using Kind = actrt::KernelOperand::Kind;
  auto facts =
      op->getAttrOfType<LaunchAttr>(ActDialect::LaunchAttrHelper::getNameStr());
  actrt::Launch &launch = function.launches.emplace_back();
  launch.kernel = kernel;
  launch.description = facts.getDescription();
  launch.condition = condition;
  launch.gridSize = gridSize;
  launch.waitsForPredecessor = facts.getEarlyStart();
  for (Value operand : operands) {
    if (isa<MemRefType>(operand.getType()))
      launch.operands.push_back({Kind::View, 0, views.lookup(operand)});
    else if (auto argument = dyn_cast<BlockArgument>(operand))
      launch.operands.push_back({Kind::Scalar, argument.getArgNumber(), {}});
    else
      launch.operands.push_back({Kind::Integer, builder.get(operand), {}});
  }
  for (int64_t output : llvm::seq(facts.getOutputs()))
    launch.operands[facts.getInputs() + output].view.isWritten = true;
  return launch;
}

void FunctionReader::readGpuLaunch(gpu::LaunchFuncOp op, ValueId condition) {
  actrt::Launch &launch =
      readLaunch(op, op.getKernelName(), op.getKernelOperands(), condition,
                 builder.get(op.getGridSizeX()));
  if (std::optional<int64_t> constant = getConstantIntValue(op.getBlockSizeX()))
    launch.blockSize = *constant;
  else
    launch.dynamicBlockSize = builder.get(op.getBlockSizeX());
  if (op.hasClusterSize())
    launch.clusterSize = builder.get(op.getClusterSizeX());
  if (Value bytes = op.getDynamicSharedMemorySize()) {
    auto narrowing = bytes.getDefiningOp<arith::IndexCastOp>();
    launch.sharedBytes =
        builder.get(narrowing ? narrowing.getIn() : getAsOpFoldResult(bytes));
  }
}

LogicalResult FunctionReader::readBlock(Block &block, ValueId condition) {
  for (Operation &op : block.without_terminator()) {
    if (builder.readArithmetic(&op) || readView(&op) ||
        isSizeOfSharedMemory(&op))
      continue;
    LogicalResult status =
        TypeSwitch<Operation *, LogicalResult>(&op)
            .Case([&](cf::AssertOp check) { return readCheck(check); })
            .Case([&](scf::IfOp branch) {
              ValueId taken = builder.get(branch.getCondition());
              ValueId skipped = builder.emit(Opcode::Xor, taken,
                                             builder.emit(Opcode::Constant, 1));
              return success(
                  succeeded(
                      readBlock(*branch.thenBlock(),
                                builder.emit(Opcode::And, condition, taken))) &&
                  (!branch.elseBlock() ||
                   succeeded(readBlock(
                       *branch.elseBlock(),
                       builder.emit(Opcode::And, condition, skipped)))));
            })
            .Case([&](gpu::LaunchFuncOp launch) {
              readGpuLaunch(launch, condition);
              return success();
            })
            .Case([&](func::CallOp call) {
              // The last two operands are the range of all tasks: the grid.
              OperandRange operands = call.getOperands();
              readLaunch(call, call.getCallee(), operands.drop_back(2),
                         condition, builder.get(operands.back()));
              return success();
            })
            .Default([](Operation *other) {
              return emitError(other->getLoc())
                     << "'" << other->getName()
                     << "' op would have to run at launch, where only integer "
                        "arithmetic on extents can";
            });
    if (failed(status))
      return failure();
  }
  return success();
}

FailureOr<actrt::Function> FunctionReader::read() {
  function.name = source.getName();
  readSignature();
  source.walk([&](Operation *op) { numTemporaries += isTemporary(op); });
  if (failed(readBlock(source.front(), builder.emit(Opcode::Constant, 1))))
    return failure();
  return std::move(function);
}

FailureOr<actrt::Manifest> act::readManifest(ModuleOp module) {
  actrt::Manifest manifest;
  for (auto source : module.getOps<func::FuncOp>()) {
    if (!source.isPublic())
      continue;
    FailureOr<actrt::Function> function = FunctionReader(source).read();
    if (failed(function))
      return failure();
    manifest.functions.push_back(std::move(*function));
  }
  return manifest;
}
