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

#include "../Kernel/Outlining.h"
#include "Description.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::act;

void Launcher::launch(ArrayRef<LaunchPart> parts) {
  VariantAttr variant = parts.front().variant;
  ScheduleAttr schedule = variant.getSchedule();
  LaunchSize size = parts.front().size;
  int64_t registers = 0;
  SmallVector<const Layout *> layouts;
  SmallVector<std::string> descriptions;
  // The first block of each part, and then the number of all.
  SmallVector<Index> starts = {Index(builder, 0)};
  for (const LaunchPart &part : parts) {
    layouts.push_back(part.layout);
    descriptions.push_back(
        describe(*part.layout->kernel, part.variant.getSchedule()));
    starts.push_back(starts.back() + part.size.grid);
    size.sharedBytes = max(size.sharedBytes, part.size.sharedBytes);
    registers = std::max(registers, part.variant.getSchedule().getRegisters());
  }

  // Blocks of their own clear the padding, so that no row waits for it.
  Padding padding(layouts);
  Index grid = starts.back();
  if (!padding.isEmpty()) {
    Index cluster = size.cluster ? size.cluster : grid.constant(1);
    grid =
        grid + ceilDiv(padding.getNumItems(), size.block * cluster) * cluster;
  }

  OpBuilder detached(builder.getContext());
  auto function = gpu::GPUFuncOp::create(
      detached, builder.getLoc(),
      getKernelName(layouts.front()->kernel->getOp(), variant.getName()),
      builder.getFunctionType({}, {}));
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                    builder.getUnitAttr());
  auto bound = builder.getDenseI32ArrayAttr(
      {static_cast<int32_t>(schedule.getMostThreads()), 1, 1});
  // ptxas takes no notice of a limit on registers beside one on threads.
  if (registers != 0)
    function->setAttr(
        NVVM::NVVMDialect::getMaxnregAttrName(),
        builder.getI32IntegerAttr(static_cast<int32_t>(registers)));
  else if (schedule.getBlockSize() != 0)
    function.setKnownBlockSizeAttr(bound);
  else
    function->setAttr(NVVM::NVVMDialect::getMaxntidAttrName(), bound);

  Values operands = outline(function, layouts, [&](ArrayRef<Layout> inside) {
    // No kernel lets its successor start before it ends, since that one may
    // read before it waits.
    if (schedule.getEarlyStart())
      NVVM::GriddepcontrolOp::create(builder, NVVM::GridDepActionKind::wait);
    Index blockId(builder, gpu::BlockIdOp::create(builder, gpu::Dimension::x));
    Index threadId(builder,
                   gpu::ThreadIdOp::create(builder, gpu::Dimension::x));
    SmallVector<Branch> branches;
    for (size_t i : llvm::seq(parts.size()))
      branches.push_back({i + 1 == parts.size() && padding.isEmpty()
                              ? Index::getBool(builder, true)
                              : blockId < starts[i + 1],
                          [&, i] {
                            parts[i].body(inside[i], blockId - starts[i],
                                          threadId);
                          }});
    if (!padding.isEmpty())
      branches.push_back(
          {Index::getBool(builder, true), [&] {
             padding.clear(inside,
                           (blockId - starts.back()) * size.block + threadId);
           }});
    buildFirstMatch(branches);
    gpu::ReturnOp::create(builder);
  });
  function = cast<gpu::GPUFuncOp>(kernels.insert(function));

  Value one = Index(builder, 1);
  std::optional<gpu::KernelDim3> cluster;
  if (size.cluster)
    cluster = {size.cluster, one, one};
  auto op = gpu::LaunchFuncOp::create(
      builder, function, gpu::KernelDim3{grid, one, one},
      gpu::KernelDim3{size.block, one, one},
      isZeroInteger(size.sharedBytes.getValue())
          ? Value()
          : size.sharedBytes.narrow().getValue(),
      operands, /*asyncTokenType=*/nullptr, ValueRange(), cluster);
  annotate(op, layouts, llvm::join(descriptions, "; beside it "),
           schedule.getEarlyStart());
}
