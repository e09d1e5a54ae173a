//===- Launcher.cpp -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Creates GPU functions with their launches.
//
//===----------------------------------------------------------------------===//

#include "Launcher.h"

#include "Description.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::act;

void Launcher::launch(const Layout &layout, VariantAttr variant,
                      const LaunchSize &size, Body body) {
  ScheduleAttr schedule = variant.getSchedule();
  OpBuilder detached(builder.getContext());
  auto function = gpu::GPUFuncOp::create(
      detached, builder.getLoc(),
      getKernelName(layout.kernel->getOp(), variant.getName()),
      builder.getFunctionType({}, {}));
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                    builder.getUnitAttr());
  auto bound = builder.getDenseI32ArrayAttr(
      {static_cast<int32_t>(schedule.getMostThreads()), 1, 1});
  // ptxas takes no notice of a limit on registers beside one on threads.
  if (schedule.getRegisters() != 0)
    function->setAttr(NVVM::NVVMDialect::getMaxnregAttrName(),
                      builder.getI32IntegerAttr(
                          static_cast<int32_t>(schedule.getRegisters())));
  else if (schedule.getBlockSize() != 0)
    function.setKnownBlockSizeAttr(bound);
  else
    function->setAttr(NVVM::NVVMDialect::getMaxntidAttrName(), bound);

  Values operands = layout.outline(function, [&](const Layout &inside) {
    // No kernel lets its successor start before it ends, since that one may
    // read before it waits.
    if (schedule.getEarlyStart())
      NVVM::GriddepcontrolOp::create(builder, NVVM::GridDepActionKind::wait);
    Value blockId = gpu::BlockIdOp::create(builder, gpu::Dimension::x);
    Value threadId = gpu::ThreadIdOp::create(builder, gpu::Dimension::x);
    body(inside, {builder, blockId}, {builder, threadId});
    gpu::ReturnOp::create(builder);
  });
  function = cast<gpu::GPUFuncOp>(kernels.insert(function));

  Value one = Index(builder, 1);
  std::optional<gpu::KernelDim3> cluster;
  if (size.cluster)
    cluster = {size.cluster, one, one};
  auto op = gpu::LaunchFuncOp::create(
      builder, function, gpu::KernelDim3{size.grid, one, one},
      gpu::KernelDim3{size.block, one, one},
      isZeroInteger(size.sharedBytes.getValue())
          ? Value()
          : size.sharedBytes.narrow().getValue(),
      operands, /*asyncTokenType=*/nullptr, ValueRange(), cluster);
  layout.annotate(op, describe(*layout.kernel, schedule),
                  schedule.getEarlyStart());
}
