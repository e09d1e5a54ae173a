//===- TileToGpu.cpp ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Gives each generic the kind of kernel that it needs.
//
//===----------------------------------------------------------------------===//

#include "../Kernel/Buffers.h"
#include "Launcher.h"
#include "act/Codegen/Passes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Remarks.h"

namespace mlir::act {
#define GEN_PASS_DEF_TILETOGPUPASS
#include "act/Codegen/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;

/// What a kernel may take on every chip and driver.
static constexpr int64_t kMaxParameterBytes = 4096;

namespace {
class FunctionTiler {
public:
  FunctionTiler(ImplicitLocOpBuilder &builder, Launcher &launcher,
                func::FuncOp function)
      : builder(builder), launcher(launcher), function(function) {}

  LogicalResult run();

private:
  LogicalResult tile(const Kernel &kernel);

  ImplicitLocOpBuilder &builder;
  Launcher &launcher;
  func::FuncOp function;
  Sums sums;
};
} // namespace

LogicalResult FunctionTiler::tile(const Kernel &kernel) {
  linalg::GenericOp op = kernel.getOp();
  builder.setInsertionPoint(op);
  builder.setLoc(op.getLoc());
  Layout layout(builder, kernel);

  if (std::optional<Index> isNeeded = sums.attachParts(layout)) {
    buildIf(*isNeeded, [&] { buildFinishKernel(launcher, layout); });
    return success();
  }

  FailureOr<Tiling> tiling = Tiling::read(op);
  if (failed(tiling))
    return failure();
  // A row kernel's launch decides its shape.
  if (kernel.getRounds().empty())
    remark::passed(op.getLoc(),
                   remark::RemarkOpts::name("tiling").category(kRemarkCategory))
        << remark::add("blocks of {0} threads, vectors of up to {1} bytes, "
                       "unrolled {2} times",
                       *tiling->blockSize, *tiling->vectorBytes,
                       *tiling->unroll);
  if (failed(Sums::prepare(kernel)))
    return failure();

  bool hasSums = !kernel.getSums().empty();
  if (kernel.isRowWise() && (hasSums || !kernel.getRounds().empty()))
    buildRowKernels(launcher, layout, *tiling, sums);
  else if (kernel.isRowWise())
    buildGroupKernels(launcher, layout, *tiling);
  else if (hasSums || tiling->tileRows || tiling->tileCols)
    buildTileKernels(launcher, layout, *tiling, sums);
  else
    buildIf(layout.getNumPoints() > 0,
            [&] { buildMapKernels(launcher, layout, *tiling); });
  return success();
}

LogicalResult FunctionTiler::run() {
  // Tiling one kernel may add another after it.
  for (Operation *op = &function.front().front(); op;) {
    auto generic = dyn_cast<linalg::GenericOp>(op);
    if (!generic || !Kernel::isLastMember(generic)) {
      op = op->getNextNode();
      continue;
    }
    FailureOr<Kernel> kernel = Kernel::analyze(generic);
    if (failed(kernel) || failed(tile(*kernel)))
      return failure();
    // What was built for it comes just before it, and stays.
    op = op->getPrevNode();
    if (failed(eraseKernel(*kernel)))
      return failure();
  }
  sums.eraseBuffers();

  IRRewriter rewriter(function.getContext());
  for (Operation &op : llvm::make_early_inc_range(function.front())) {
    rewriter.setInsertionPoint(&op);
    if (auto alloc = dyn_cast<memref::AllocOp>(op))
      rewriter.replaceOpWithNewOp<gpu::AllocOp>(
          alloc, alloc.getType(), Type(), ValueRange(), alloc.getDynamicSizes(),
          ValueRange());
    else if (auto dealloc = dyn_cast<memref::DeallocOp>(op))
      rewriter.replaceOpWithNewOp<gpu::DeallocOp>(dealloc, Type(), ValueRange(),
                                                  dealloc.getMemref());
  }
  return success();
}

static LogicalResult verifyParameterSize(gpu::GPUFuncOp kernel) {
  int64_t numWords = 0;
  for (Type type : kernel.getArgumentTypes()) {
    auto view = dyn_cast<MemRefType>(type);
    numWords += view ? 3 + 2 * view.getRank() : 1;
  }
  if (numWords * 8 <= kMaxParameterBytes)
    return success();
  return emitError(kernel.getLoc())
         << "the fused kernel needs " << numWords * 8
         << " bytes of parameters but a GPU takes " << kMaxParameterBytes
         << "; use fewer tensors in one function, or tensors of lower rank";
}

namespace {
struct TileToGpuPass : act::impl::TileToGpuPassBase<TileToGpuPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    ImplicitLocOpBuilder builder(module.getLoc(), &getContext());
    auto kernels = gpu::GPUModuleOp::create(builder, "kernels");
    SymbolTable(module).insert(kernels);
    module->setAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                    builder.getUnitAttr());

    Launcher launcher(builder, kernels);
    for (auto function : module.getOps<func::FuncOp>())
      if (!function.isExternal() &&
          failed(FunctionTiler(builder, launcher, function).run()))
        return signalPassFailure();
    for (auto kernel : kernels.getOps<gpu::GPUFuncOp>())
      if (failed(verifyParameterSize(kernel)))
        return signalPassFailure();
  }
};
} // namespace
