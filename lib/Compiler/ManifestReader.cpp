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

#include "act/Dialect/Act/IR/ActOps.h"
#include "act/Dialect/Act/IR/Formats.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

#include <map>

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
  ValueId emit(Opcode opcode, int64_t a = 0, int64_t b = 0, int64_t c = 0);
  ValueId emitDivS(ValueId a, ValueId b);
  ValueId emitFloorDivS(ValueId a, ValueId b);
  ValueId get(OpFoldResult value);
  std::vector<ValueId> get(ArrayRef<OpFoldResult> list);
  actrt::View getDenseView(actrt::BufferId buffer,
                           ArrayRef<OpFoldResult> extents);

  void readSignature();
  LogicalResult readBlock(Block &block, ValueId condition);
  /// Each of these returns whether `op` was of its kind.
  bool readArithmetic(Operation *op);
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
  size_t numTemporaries = 0;
  DenseMap<Value, ValueId> values;
  DenseMap<Value, actrt::View> views;
  std::map<std::pair<Opcode, std::array<int64_t, 3>>, ValueId> emitted;
};
} // namespace

ValueId FunctionReader::emit(Opcode opcode, int64_t a, int64_t b, int64_t c) {
  auto [entry, isNew] =
      emitted.try_emplace({opcode, {a, b, c}}, function.instructions.size());
  if (isNew)
    function.instructions.push_back({opcode, {a, b, c}});
  return entry->second;
}

ValueId FunctionReader::emitDivS(ValueId a, ValueId b) {
  ValueId zero = emit(Opcode::Constant, 0);
  auto giveSign = [&](ValueId number, ValueId sign) {
    ValueId isNegative = emit(Opcode::LtS, sign, zero);
    return emit(Opcode::Select, isNegative, emit(Opcode::Sub, zero, number),
                number);
  };
  ValueId dividend = giveSign(a, a);
  ValueId quotient = emit(Opcode::DivU, dividend, giveSign(b, b));
  return giveSign(quotient, emit(Opcode::Xor, a, b));
}

ValueId FunctionReader::emitFloorDivS(ValueId a, ValueId b) {
  ValueId quotient = emitDivS(a, b);
  ValueId isNegative =
      emit(Opcode::LtS, emit(Opcode::Xor, a, b), emit(Opcode::Constant, 0));
  ValueId isInexact = emit(Opcode::Ne, emit(Opcode::Mul, quotient, b), a);
  return emit(Opcode::Sub, quotient, emit(Opcode::And, isNegative, isInexact));
}

ValueId FunctionReader::get(OpFoldResult value) {
  if (auto attr = dyn_cast<Attribute>(value))
    return emit(Opcode::Constant, cast<IntegerAttr>(attr).getInt());
  return values.lookup(cast<Value>(value));
}

std::vector<ValueId> FunctionReader::get(ArrayRef<OpFoldResult> list) {
  std::vector<ValueId> ids;
  for (OpFoldResult value : list)
    ids.push_back(get(value));
  return ids;
}

actrt::View FunctionReader::getDenseView(actrt::BufferId buffer,
                                         ArrayRef<OpFoldResult> extents) {
  actrt::View view{buffer, false, emit(Opcode::Constant, 0), get(extents), {}};
  ValueId stride = emit(Opcode::Constant, 1);
  for (ValueId extent : llvm::reverse(view.extents)) {
    view.strides.insert(view.strides.begin(), stride);
    stride = emit(Opcode::Mul, stride, extent);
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
      view.offset = emit(Opcode::Constant, 0);
      for (auto [dim, extent] : llvm::enumerate(type.getShape())) {
        bool isDynamic = ShapedType::isDynamic(extent);
        parameter.shape.push_back(isDynamic ? actrt::Parameter::kDynamic
                                            : extent);
        view.extents.push_back(isDynamic ? emit(Opcode::Extent, buffer, dim)
                                         : emit(Opcode::Constant, extent));
        view.strides.push_back(emit(Opcode::Stride, buffer, dim));
      }
    } else {
      values[argument] = emit(Opcode::Scalar, buffer);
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

bool FunctionReader::readArithmetic(Operation *op) {
  using arith::CmpFPredicate;
  using arith::CmpIPredicate;
  using Result = std::optional<ValueId>;

  // Narrower integers would wrap sooner than the runtime's do.
  auto isHeldExactly = [](Type type) {
    return type.isIndex() || type.isInteger(1) || type.isInteger(64) ||
           isa<FloatType>(type);
  };
  if (op->getNumResults() != 1 ||
      !isHeldExactly(op->getResultTypes().front()) ||
      !llvm::all_of(op->getOperands(),
                    [&](Value value) { return values.contains(value); }))
    return false;
  SmallVector<int64_t, 3> in(
      llvm::map_range(op->getOperands(), [&](Value v) { return get(v); }));
  auto binary = [&](Opcode opcode) { return emit(opcode, in[0], in[1]); };
  auto swapped = [&](Opcode opcode) { return emit(opcode, in[1], in[0]); };

  Result result =
      TypeSwitch<Operation *, Result>(op)
          .Case([&](arith::ConstantOp constant) {
            if (auto number = dyn_cast<FloatAttr>(constant.getValue()))
              return emit(Opcode::Constant,
                          llvm::bit_cast<int64_t>(number.getValueAsDouble()));
            return emit(Opcode::Constant, cast<IntegerAttr>(constant.getValue())
                                              .getValue()
                                              .getZExtValue());
          })
          .Case([&](arith::AddIOp) { return binary(Opcode::Add); })
          .Case([&](arith::SubIOp) { return binary(Opcode::Sub); })
          .Case([&](arith::MulIOp) { return binary(Opcode::Mul); })
          .Case([&](arith::DivUIOp) { return binary(Opcode::DivU); })
          .Case([&](arith::DivSIOp) { return emitDivS(in[0], in[1]); })
          .Case([&](arith::RemSIOp) {
            return emit(Opcode::Sub, in[0],
                        emit(Opcode::Mul, emitDivS(in[0], in[1]), in[1]));
          })
          .Case(
              [&](arith::FloorDivSIOp) { return emitFloorDivS(in[0], in[1]); })
          .Case([&](arith::CeilDivUIOp) { return binary(Opcode::CeilDivU); })
          .Case([&](arith::RemUIOp) {
            return emit(Opcode::Sub, in[0],
                        emit(Opcode::Mul, binary(Opcode::DivU), in[1]));
          })
          .Case([&](arith::ShRUIOp) { return binary(Opcode::ShrU); })
          .Case([&](arith::MinSIOp) { return binary(Opcode::MinS); })
          .Case([&](arith::MaxSIOp) { return binary(Opcode::MaxS); })
          .Case([&](arith::AndIOp) { return binary(Opcode::And); })
          .Case([&](arith::OrIOp) { return binary(Opcode::Or); })
          .Case([&](arith::XOrIOp) { return binary(Opcode::Xor); })
          .Case([&](arith::SelectOp) {
            return emit(Opcode::Select, in[0], in[1], in[2]);
          })
          .Case<arith::ExtFOp, arith::ExtUIOp, arith::IndexCastUIOp>(
              [&](auto) { return in[0]; })
          .Case([&](arith::IndexCastOp cast) -> Result {
            return cast.getIn().getType().isInteger(1) ? Result() : in[0];
          })
          .Case([&](arith::CmpIOp comparison) -> Result {
            switch (comparison.getPredicate()) {
            case CmpIPredicate::eq:
              return binary(Opcode::Eq);
            case CmpIPredicate::ne:
              return binary(Opcode::Ne);
            case CmpIPredicate::slt:
              return binary(Opcode::LtS);
            case CmpIPredicate::sle:
              return binary(Opcode::LeS);
            case CmpIPredicate::sgt:
              return swapped(Opcode::LtS);
            case CmpIPredicate::sge:
              return swapped(Opcode::LeS);
            default:
              return std::nullopt;
            }
          })
          .Case([&](arith::CmpFOp comparison) -> Result {
            if (comparison.getPredicate() == CmpFPredicate::OLE)
              return binary(Opcode::LeF);
            if (comparison.getPredicate() == CmpFPredicate::OGE)
              return swapped(Opcode::LeF);
            return std::nullopt;
          })
          .Default(std::nullopt);
  if (result)
    values[op->getResult(0)] = *result;
  return result.has_value();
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
        ValueId size = view.extents.empty() ? emit(Opcode::Constant, 1)
                                            : emit(Opcode::Mul, view.strides[0],
                                                   view.extents[0]);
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
        define({from.buffer, false, get(view.getMixedOffsets().front()),
                get(view.getMixedSizes()), get(view.getMixedStrides())});
      })
      .Case([&](memref::SubViewOp view) {
        from.extents = get(view.getMixedSizes());
        for (auto [stride, start, step] :
             llvm::zip_equal(from.strides, get(view.getMixedOffsets()),
                             get(view.getMixedStrides()))) {
          from.offset =
              emit(Opcode::Add, from.offset, emit(Opcode::Mul, start, stride));
          stride = emit(Opcode::Mul, stride, step);
        }
        define(from);
      })
      .Case([&](memref::ExtractStridedMetadataOp metadata) {
        define({from.buffer, false, emit(Opcode::Constant, 0), {}, {}});
        values[metadata.getOffset()] = from.offset;
        for (auto [result, id] :
             llvm::zip_equal(metadata.getSizes(), from.extents))
          values[result] = id;
        for (auto [result, id] :
             llvm::zip_equal(metadata.getStrides(), from.strides))
          values[result] = id;
      })
      .Case([&](memref::DimOp dim) {
        values[dim] = from.extents[*dim.getConstantIndex()];
      })
      .Case([&](memref::ExtractAlignedPointerAsIndexOp address) {
        // An address is only tested for its alignment, or against a result's.
        // The runtime's own memory is aligned for any access, and is no result.
        values[address] = from.buffer < getNumExternalBuffers()
                              ? emit(Opcode::Address, from.buffer)
                              : emit(Opcode::Constant, 0);
      })
      .Default([&](Operation *) { isView = false; });
  return isView;
}

LogicalResult FunctionReader::readCheck(cf::AssertOp op) {
  if (matchPattern(op.getArg(), m_Zero()))
    return emitError(op.getLoc(), op.getMsg());
  ValueId comparison = get(op.getArg());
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
    comparison = emit(Opcode::Ne, comparison, emit(Opcode::Constant, 0));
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
      launch.operands.push_back({Kind::Integer, get(operand), {}});
  }
  for (int64_t output : llvm::seq(facts.getOutputs()))
    launch.operands[facts.getInputs() + output].view.isWritten = true;
  return launch;
}

void FunctionReader::readGpuLaunch(gpu::LaunchFuncOp op, ValueId condition) {
  actrt::Launch &launch =
      readLaunch(op, op.getKernelName(), op.getKernelOperands(), condition,
                 get(op.getGridSizeX()));
  if (std::optional<int64_t> constant = getConstantIntValue(op.getBlockSizeX()))
    launch.blockSize = *constant;
  else
    launch.dynamicBlockSize = get(op.getBlockSizeX());
  if (op.hasClusterSize())
    launch.clusterSize = get(op.getClusterSizeX());
  if (Value bytes = op.getDynamicSharedMemorySize()) {
    auto narrowing = bytes.getDefiningOp<arith::IndexCastOp>();
    launch.sharedBytes =
        get(narrowing ? narrowing.getIn() : getAsOpFoldResult(bytes));
  }
}

LogicalResult FunctionReader::readBlock(Block &block, ValueId condition) {
  for (Operation &op : block.without_terminator()) {
    if (readArithmetic(&op) || readView(&op) || isSizeOfSharedMemory(&op))
      continue;
    LogicalResult status =
        TypeSwitch<Operation *, LogicalResult>(&op)
            .Case([&](cf::AssertOp check) { return readCheck(check); })
            .Case([&](scf::IfOp branch) {
              ValueId taken = get(branch.getCondition());
              ValueId skipped =
                  emit(Opcode::Xor, taken, emit(Opcode::Constant, 1));
              return success(
                  succeeded(readBlock(*branch.thenBlock(),
                                      emit(Opcode::And, condition, taken))) &&
                  (!branch.elseBlock() ||
                   succeeded(
                       readBlock(*branch.elseBlock(),
                                 emit(Opcode::And, condition, skipped)))));
            })
            .Case([&](gpu::LaunchFuncOp launch) {
              readGpuLaunch(launch, condition);
              return success();
            })
            .Case([&](func::CallOp call) {
              // The last two operands are the range of all tasks: the grid.
              OperandRange operands = call.getOperands();
              readLaunch(call, call.getCallee(), operands.drop_back(2),
                         condition, get(operands.back()));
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
  if (failed(readBlock(source.front(), emit(Opcode::Constant, 1))))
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
