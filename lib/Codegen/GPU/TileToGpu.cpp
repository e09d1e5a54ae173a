//===- TileToGpu.cpp ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Gives each generic the kind of kernel that it needs, and carries the parts of
// each sum from the kernel that writes them to those that add them.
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
/// The sums that one finishing kernel has shared memory for.
static constexpr unsigned kMaxSumsPerKernel = 24;

namespace {
/// A sum's buffer, repeated once for each part.
struct Parts {
  Value base;
  Index count;
  Index stride;

  void attachTo(View &view) const {
    view.base = base;
    view.numParts = count;
    view.partStride = stride;
  }
};

class FunctionTiler {
public:
  FunctionTiler(ImplicitLocOpBuilder &builder, Launcher &launcher,
                func::FuncOp function)
      : builder(builder), launcher(launcher), function(function) {}

  LogicalResult run();

private:
  LogicalResult tile(const Kernel &kernel);
  void allocateParts(const KernelOperand &sum, Index count, Index capacity,
                     View &view);

  ImplicitLocOpBuilder &builder;
  Launcher &launcher;
  func::FuncOp function;
  DenseMap<Value, Parts> parts;
};
} // namespace

/// Makes sure that only maps read `sum`, since only they can add its parts. If
/// anything else does, all readers get a finished copy.
static void finishForOtherReaders(linalg::GenericOp producer, Value sum) {
  auto isReader = [&](OpOperand &use) {
    Operation *user = use.getOwner();
    auto generic = dyn_cast<linalg::GenericOp>(user);
    return generic ? generic.isDpsInput(&use)
                   : !isa<memref::DeallocOp, memref::DimOp,
                          memref::ExtractStridedMetadataOp>(user);
  };
  auto canAddParts = [](Operation *user) {
    auto generic = dyn_cast<linalg::GenericOp>(user);
    return generic && !Kernel::isRowWise(generic) &&
           generic.getNumDpsInputs() <= kMaxSumsPerKernel &&
           llvm::none_of(generic.getRegionOutputArgs(),
                         [](BlockArgument init) { return !init.use_empty(); });
  };
  if (llvm::all_of(sum.getUses(), [&](OpOperand &use) {
        return !isReader(use) || canAddParts(use.getOwner());
      }))
    return;
  ImplicitLocOpBuilder builder(producer.getLoc(), producer);
  builder.setInsertionPointAfter(sum.getDefiningOp());
  Value finished = allocateLike(builder, sum, getElementTypeOrSelf(sum));
  sum.replaceUsesWithIf(finished, isReader);
  builder.setInsertionPointAfter(producer);
  buildConvertingCopy(builder, sum, finished);
}

void FunctionTiler::allocateParts(const KernelOperand &sum, Index count,
                                  Index capacity, View &view) {
  SmallVector<Index> extents;
  for (int64_t dim :
       llvm::seq(cast<MemRefType>(sum.memref.getType()).getRank()))
    extents.emplace_back(builder,
                         builder.createOrFold<memref::DimOp>(sum.memref, dim));
  Index size = getProduct(builder, extents);
  // The kernel that adds the parts loads one even if there is none.
  Value buffer = allocateTemporary(
      builder, OpFoldResult((max(capacity, 1) * size).getValue()),
      sum.getElementType());
  Value base =
      memref::ExtractStridedMetadataOp::create(builder, buffer).getBaseBuffer();
  parts[sum.memref] = {base, count, size};
  parts[sum.memref].attachTo(view);
}

LogicalResult FunctionTiler::tile(const Kernel &kernel) {
  linalg::GenericOp op = kernel.getOp();
  builder.setInsertionPoint(op);
  builder.setLoc(op.getLoc());
  Layout layout(builder, kernel);

  bool readsParts = false;
  for (auto [operand, view] :
       llvm::zip_equal(kernel.getOperands(), layout.views)) {
    if (auto found = parts.find(operand.memref); found != parts.end()) {
      found->second.attachTo(view);
      readsParts = true;
    }
  }
  if (readsParts) {
    buildIf(layout.getNumPoints() > 0,
            [&] { buildFinishKernel(launcher, layout); });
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
  for (unsigned sum : kernel.getSums()) {
    Value buffer = kernel.getOperands()[sum].memref;
    if (failed(takeZeroFill(op, buffer)))
      return failure();
    finishForOtherReaders(op, buffer);
  }

  auto allocate = [&](const KernelOperand &sum, Index count, Index capacity,
                      View &view) {
    allocateParts(sum, count, capacity, view);
  };
  bool hasSums = !kernel.getSums().empty();
  if (kernel.isRowWise() && (hasSums || !kernel.getRounds().empty()))
    buildRowKernels(launcher, layout, *tiling, allocate);
  else if (kernel.isRowWise())
    buildGroupKernels(launcher, layout, *tiling);
  else if (hasSums || tiling->tileRows || tiling->tileCols)
    buildTileKernels(launcher, layout, *tiling, allocate);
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
  for (Value sum : llvm::make_first_range(parts))
    eraseTemporary(sum.getDefiningOp<memref::AllocOp>());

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
