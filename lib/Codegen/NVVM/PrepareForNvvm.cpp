//===- PrepareForNvvm.cpp -------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Chooses an NVIDIA chip and its instructions, ahead of upstream's conversion
// to NVVM.
//
//===----------------------------------------------------------------------===//

#include "../Kernel/Index.h"
#include "../Math/Conversions.h"
#include "../Math/ElementaryFunctions.h"
#include "TinyFloats.h"
#include "act/Codegen/Passes.h"
#include "act/Dialect/Act/IR/ActOps.h"
#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Conversion/NVGPUToNVVM/NVGPUToNVVM.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::act {
#define GEN_PASS_DEF_PREPAREFORNVVMPASS
#include "act/Codegen/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;

/// Returns the intrinsic for an op that upstream would make a libdevice call.
/// The LLVM dialect's own ops for most of these are illegal in its conversion.
static StringRef getIntrinsic(Operation *op) {
  return TypeSwitch<Operation *, StringRef>(op)
      .Case([](arith::MaxNumFOp) { return "llvm.maxnum"; })
      .Case([](arith::MinNumFOp) { return "llvm.minnum"; })
      .Case([](math::AbsFOp) { return "llvm.fabs"; })
      .Case([](math::CeilOp) { return "llvm.ceil"; })
      .Case([](math::CopySignOp) { return "llvm.copysign"; })
      .Case([](math::FloorOp) { return "llvm.floor"; })
      .Case([](math::FmaOp) { return "llvm.fma"; })
      .Case([](math::RoundEvenOp) { return "llvm.roundeven"; })
      .Case([](math::RoundOp) { return "llvm.round"; })
      .Case([](math::SqrtOp) { return "llvm.sqrt"; })
      .Case([](math::TruncOp) { return "llvm.trunc"; })
      .Case([](math::Exp2Op exp2) {
        return isFast(exp2) ? "llvm.nvvm.ex2.approx.ftz" : "";
      })
      .Case([](math::RsqrtOp rsqrt) {
        return isFast(rsqrt) ? "llvm.nvvm.rsqrt.approx.f" : "";
      })
      .Default(StringRef());
}

/// Widens an odd element of a bf16 vector by masking the word that holds it.
/// ptxas would first move it to the low half, and then back.
static void widenHighHalf(IRRewriter &rewriter, arith::ExtFOp op) {
  auto element = op.getIn().getDefiningOp<vector::ExtractOp>();
  if (!element || !op.getIn().getType().isBF16() || !op.getType().isF32() ||
      element.hasDynamicPosition() ||
      element.getSourceVectorType().getRank() != 1)
    return;
  int64_t position = element.getStaticPosition().front();
  int64_t length = element.getSourceVectorType().getNumElements();
  if (position % 2 == 0 || length % 2 != 0)
    return;
  ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  Type i32 = builder.getI32Type();
  Value words = vector::BitCastOp::create(
      builder, VectorType::get(length / 2, i32), element.getSource());
  Value high = arith::AndIOp::create(
      builder, vector::ExtractOp::create(builder, words, position / 2),
      arith::ConstantIntOp::create(builder, i32, -(1 << 16)));
  rewriter.replaceOpWithNewOp<arith::BitcastOp>(op, op.getType(), high);
}

/// Rounds f32 to bf16 and back by rounding it into the high half of a pair. The
/// instruction for a single value has a quarter of that one's throughput.
static bool roundInPlace(IRRewriter &rewriter, arith::ExtFOp op) {
  auto rounding = op.getIn().getDefiningOp<arith::TruncFOp>();
  if (!rounding || !op.getType().isF32() || !rounding.getType().isBF16() ||
      !rounding.getIn().getType().isF32() || rounding.getRoundingmode())
    return false;
  ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  Value zero = arith::ConstantOp::create(builder, builder.getF32FloatAttr(0));
  auto pair = LLVM::CallIntrinsicOp::create(
      builder, VectorType::get(2, rounding.getType()),
      builder.getStringAttr("llvm.nvvm.ff2bf16x2.rn"),
      ValueRange{rounding.getIn(), zero});
  rewriter.replaceOpWithNewOp<LLVM::BitcastOp>(op, op.getType(),
                                               pair.getResult(0));
  return true;
}

/// Keeps LLVM from moving the first use of a guarded scalar load up to the
/// load, where the thread would wait for it before it starts the next one.
static void fenceGuardedLoads(IRRewriter &rewriter, scf::IfOp op) {
  rewriter.setInsertionPointAfter(op);
  for (OpResult result : op.getResults()) {
    if (!isa<FloatType>(result.getType()) || isTinyFloat(result.getType()) ||
        !op.thenYield()
             .getOperand(result.getResultNumber())
             .getDefiningOp<memref::LoadOp>())
      continue;
    auto fence = LLVM::CallIntrinsicOp::create(
        rewriter, op.getLoc(), result.getType(),
        rewriter.getStringAttr("llvm.arithmetic.fence"), result);
    result.replaceAllUsesExcept(fence.getResult(0), fence);
  }
}

/// Declares the symbol that upstream's conversion looks for. The one that it
/// would add itself is defined, as a byte that every access overruns.
static void declareSharedMemory(gpu::GPUModuleOp module) {
  auto builder =
      ImplicitLocOpBuilder::atBlockBegin(module.getLoc(), module.getBody());
  LLVM::GlobalOp::create(
      builder, LLVM::LLVMArrayType::get(builder.getI8Type(), 0),
      /*isConstant=*/false, LLVM::Linkage::External, "__act_shared",
      /*value=*/Attribute(), TargetAttr::kMaxVectorBytes,
      static_cast<unsigned>(NVVM::NVVMMemorySpace::Shared));
}

template <typename OpTy>
static bool contains(gpu::GPUModuleOp module) {
  return module.walk([](OpTy) { return WalkResult::interrupt(); })
      .wasInterrupted();
}

/// Returns what `op` becomes if it is a `math` op on integers, or null.
static Value buildIntegerIntrinsic(OpBuilder &builder, Operation *op) {
  auto build = [&](auto target, auto... isPoison) -> Value {
    Value operand = op->getOperand(0);
    return decltype(target)::create(builder, op->getLoc(), operand.getType(),
                                    operand, isPoison...);
  };
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](math::AbsIOp) { return build(LLVM::AbsOp(), false); })
      .Case([&](math::CountLeadingZerosOp) {
        return build(LLVM::CountLeadingZerosOp(), false);
      })
      .Case([&](math::CountTrailingZerosOp) {
        return build(LLVM::CountTrailingZerosOp(), false);
      })
      .Case([&](math::CtPopOp) { return build(LLVM::CtPopOp()); })
      .Default(nullptr);
}

/// A label is compared with each of the columns `first + c` of a vector. They
/// can share its distance from `first`, and then need 32 bits each.
static void shareDistance(arith::CmpIOp op) {
  constexpr int64_t kMostLanes = TargetAttr::kMaxVectorBytes;
  if (op.getPredicate() != arith::CmpIPredicate::eq ||
      !op.getLhs().getType().isInteger(64))
    return;
  for (auto [column, label] : {std::pair(op.getLhs(), op.getRhs()),
                               std::pair(op.getRhs(), op.getLhs())}) {
    Value first;
    APInt lane;
    if (!matchPattern(column,
                      m_Op<arith::IndexCastOp>(m_Op<arith::AddIOp>(
                          matchers::m_Any(&first), m_ConstantInt(&lane)))) ||
        !lane.ult(kMostLanes))
      continue;
    ImplicitLocOpBuilder builder(op.getLoc(), op);
    Value distance = arith::MinUIOp::create(
        builder,
        arith::SubIOp::create(
            builder, label,
            arith::IndexCastOp::create(builder, label.getType(), first)),
        arith::ConstantIntOp::create(builder, kMostLanes, 64));
    op->setOperands(
        {arith::TruncIOp::create(builder, builder.getI32Type(), distance),
         arith::ConstantIntOp::create(builder, lane.getZExtValue(), 32)});
    return;
  }
}

/// Upstream's conversion gives an intrinsic that NVPTX drops, and LLVM selects
/// NVVM's own only from sm_90 on, though every chip has the instruction.
static void lowerPrefetch(memref::PrefetchOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  LLVMTypeConverter converter(op.getContext());
  auto convert = [&](Value value) {
    return UnrealizedConversionCastOp::create(
               builder, converter.convertType(value.getType()), value)
        .getResult(0);
  };
  Value address = LLVM::getStridedElementPtr(
      builder, op.getLoc(), converter, op.getMemRefType(),
      convert(op.getMemref()), llvm::map_to_vector(op.getIndices(), convert));
  auto global = LLVM::LLVMPointerType::get(
      op.getContext(), static_cast<unsigned>(NVVM::NVVMMemorySpace::Global));
  LLVM::InlineAsmOp::create(
      builder, TypeRange(),
      LLVM::AddrSpaceCastOp::create(builder, global, address).getResult(),
      "prefetch.global.L2 [$0];", "l", /*has_side_effects=*/true,
      /*is_align_stack=*/false, LLVM::TailCallKind::None,
      /*asm_dialect=*/nullptr, /*operand_attrs=*/nullptr);
  op.erase();
}

static WalkResult selectInstruction(Operation *op) {
  IRRewriter rewriter(op);
  if (auto branch = dyn_cast<scf::IfOp>(op))
    fenceGuardedLoads(rewriter, branch);
  if (auto extension = dyn_cast<arith::ExtFOp>(op)) {
    if (!roundInPlace(rewriter, extension))
      widenHighHalf(rewriter, extension);
    return WalkResult::advance();
  }
  if (StringRef intrinsic = getIntrinsic(op); !intrinsic.empty()) {
    rewriter.replaceOpWithNewOp<LLVM::CallIntrinsicOp>(
        op, op->getResultTypes().front(), rewriter.getStringAttr(intrinsic),
        op->getOperands());
    return WalkResult::advance();
  }
  if (Value result = buildIntegerIntrinsic(rewriter, op)) {
    rewriter.replaceOp(op, result);
    return WalkResult::advance();
  }
  if (isa_and_present<math::MathDialect>(op->getDialect()))
    return op->emitOpError(
        "would become a libdevice call; run --act-legalize-math first");
  if (auto division = dyn_cast<arith::DivFOp>(op);
      division && isFast(division) &&
      matchPattern(division.getLhs(), m_OneFloat()))
    rewriter.replaceOpWithNewOp<NVVM::RcpApproxFtzF32Op>(op, division.getType(),
                                                         division.getRhs());
  return WalkResult::advance();
}

namespace {
struct PrepareForNvvmPass
    : act::impl::PrepareForNvvmPassBase<PrepareForNvvmPass> {
  using Base::Base;

  LogicalResult initialize(MLIRContext *context) override {
    if (chip.empty())
      return success();
    FailureOr<TargetAttr> found =
        TargetAttr::lookup(chip, UnknownLoc::get(context));
    given = found.value_or(nullptr);
    return found;
  }

  FailureOr<TargetAttr> takeTarget(gpu::GPUModuleOp module) const {
    auto recorded = dyn_cast_or_null<TargetAttr>(
        module->removeAttr(ActDialect::TargetAttrHelper::getNameStr()));
    if (!given)
      return recorded ? recorded : TargetAttr::lookup("sm_80", module.getLoc());
    if (recorded && (recorded.getClusterSize() > given.getClusterSize() ||
                     recorded.getSharedBytes() > given.getSharedBytes()))
      return emitError(module.getLoc())
             << "option chip=" << chip << " lacks what the schedules for "
             << recorded.getChip()
             << " may use; give --act-select-tiling the same chip";
    return given;
  }

  LogicalResult prepare(gpu::GPUModuleOp module) {
    FailureOr<TargetAttr> target = takeTarget(module);
    if (failed(target))
      return failure();
    module.setTargetsAttr(ArrayAttr::get(
        &getContext(),
        NVVM::NVVMTargetAttr::get(&getContext(), /*optLevel=*/2,
                                  "nvptx64-nvidia-cuda", target->getChip(),
                                  "+ptx" + std::to_string(target->getPtx()))));
    module.walk([&](Operation *op) { lowerTinyConversion(op, *target); });
    module.walk(shareDistance);
    module.walk(lowerPrefetch);
    if (module.walk(selectInstruction).wasInterrupted())
      return failure();

    if (contains<gpu::DynamicSharedMemoryOp>(module))
      declareSharedMemory(module);
    if (!contains<nvgpu::DeviceAsyncCopyOp>(module))
      return success();
    OpPassManager copies(gpu::GPUModuleOp::getOperationName());
    copies.addPass(createConvertNVGPUToNVVMPass());
    return runPipeline(copies, module);
  }

  void runOnOperation() override {
    for (auto module : getOperation().getOps<gpu::GPUModuleOp>())
      if (failed(prepare(module)))
        return signalPassFailure();
  }

  TargetAttr given;
};
} // namespace
