//===- PrepareForNvvm.cpp -------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Everything that is particular to NVIDIA's chips, ahead of upstream's
// conversion to NVVM.
//
//===----------------------------------------------------------------------===//

#include "../GPU/Launcher.h"
#include "act/Codegen/Passes.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/DialectConversion.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::act {
#define GEN_PASS_DEF_PREPAREFORNVVMPASS
#include "act/Codegen/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;

namespace {
struct Chip {
  int number;
  /// The oldest PTX that has the chip and the instructions used on it, so that
  /// the oldest possible driver will do.
  int ptxVersion;
};
} // namespace

/// The chips with bf16 conversions and NaN-keeping minima that LLVM knows.
static constexpr Chip kChips[] = {{80, 70},  {86, 71},  {87, 74},  {89, 78},
                                  {90, 78},  {100, 86}, {103, 88}, {110, 90},
                                  {120, 87}, {121, 88}};
static constexpr int kFirstChipWithDependentLaunch = 90;

static std::string getName(const Chip &chip) {
  return "sm_" + std::to_string(chip.number);
}

static const Chip *findChip(StringRef name) {
  const Chip *chip =
      llvm::find_if(kChips, [&](const Chip &c) { return getName(c) == name; });
  return chip == std::end(kChips) ? nullptr : chip;
}

LogicalResult act::verifyChip(StringRef chip, Location loc) {
  if (findChip(chip))
    return success();
  return emitError(loc) << "option chip=" << chip
                        << " names an unknown chip; expected one of "
                        << llvm::join(llvm::map_range(kChips, getName), ", ");
}

std::string act::getNearestChip(StringRef chip) {
  int number = 0;
  if (chip.starts_with("sm_") && llvm::to_integer(chip.drop_front(3), number))
    for (const Chip &known : llvm::reverse(kChips))
      if (known.number <= number)
        return getName(known);
  return getName(kChips[0]);
}

/// Uses the special-function unit where `fastmath<afn>` allows it, and LLVM's
/// minima where upstream would call libdevice.
static void selectInstruction(Operation *op) {
  IRRewriter rewriter(op);
  auto isFast = [](auto floatOp) {
    return floatOp.getType().isF32() &&
           floatOp.getFastmath() == arith::FastMathFlags::afn;
  };
  TypeSwitch<Operation *>(op)
      .Case([&](math::Exp2Op exp2) {
        if (isFast(exp2))
          rewriter.replaceOpWithNewOp<LLVM::CallIntrinsicOp>(
              exp2, exp2.getType(),
              rewriter.getStringAttr("llvm.nvvm.ex2.approx.ftz"),
              exp2.getOperand());
      })
      .Case([&](arith::DivFOp division) {
        if (isFast(division) && matchPattern(division.getLhs(), m_OneFloat()))
          rewriter.replaceOpWithNewOp<NVVM::RcpApproxFtzF32Op>(
              division, division.getType(), division.getRhs());
      })
      .Case([&](arith::MinNumFOp) {
        rewriter.replaceOpWithNewOp<LLVM::MinNumOp>(op, op->getOperand(0),
                                                    op->getOperand(1));
      })
      .Case([&](arith::MaxNumFOp) {
        rewriter.replaceOpWithNewOp<LLVM::MaxNumOp>(op, op->getOperand(0),
                                                    op->getOperand(1));
      });
}

static LogicalResult convertMath(gpu::GPUModuleOp module) {
  LLVMTypeConverter types(module.getContext());
  RewritePatternSet patterns(module.getContext());
  populateMathToLLVMConversionPatterns(types, patterns);
  ConversionTarget target(*module.getContext());
  target.addLegalDialect<LLVM::LLVMDialect>();
  target.addIllegalDialect<math::MathDialect>();
  return applyPartialConversion(module, target, std::move(patterns));
}

/// Lets the kernel that adds the parts of a sum be placed on the GPU while they
/// are still being written, which hides the cost of its launch.
static void overlapLaunches(ModuleOp module) {
  SymbolTableCollection symbols;
  module.walk([&](gpu::LaunchFuncOp launch) {
    auto kernel = symbols.lookupNearestSymbolFrom<gpu::GPUFuncOp>(
        launch, launch.getKernel());
    if (!kernel)
      return;
    OpBuilder builder = OpBuilder::atBlockBegin(&kernel.front());
    if (kernel->removeAttr(kWritesPartsAttrName))
      NVVM::GriddepcontrolOp::create(
          builder, kernel.getLoc(), NVVM::GridDepActionKind::launch_dependents);
    if (kernel->removeAttr(kAddsPartsAttrName)) {
      NVVM::GriddepcontrolOp::create(builder, kernel.getLoc(),
                                     NVVM::GridDepActionKind::wait);
      launch->setAttr(kWaitsAttrName, builder.getUnitAttr());
    }
  });
}

namespace {
struct PrepareForNvvmPass
    : act::impl::PrepareForNvvmPassBase<PrepareForNvvmPass> {
  using Base::Base;

  LogicalResult initialize(MLIRContext *context) override {
    return verifyChip(chip, UnknownLoc::get(context));
  }

  void runOnOperation() override {
    const Chip &target = *findChip(chip);
    for (auto module : getOperation().getOps<gpu::GPUModuleOp>()) {
      module.setTargetsAttr(ArrayAttr::get(
          &getContext(),
          NVVM::NVVMTargetAttr::get(
              &getContext(), /*optLevel=*/2, "nvptx64-nvidia-cuda", chip,
              "+ptx" + std::to_string(target.ptxVersion))));
      module.walk(selectInstruction);
      if (failed(convertMath(module)))
        return signalPassFailure();
    }
    if (target.number >= kFirstChipWithDependentLaunch)
      overlapLaunches(getOperation());
  }
};
} // namespace
