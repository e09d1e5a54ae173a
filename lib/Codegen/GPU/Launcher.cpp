//===- Launcher.cpp -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Creates GPU kernels with their launches.
//
//===----------------------------------------------------------------------===//

#include "Launcher.h"

using namespace mlir;
using namespace mlir::act;

Value Thread::allocateShared(Type elementType, int64_t size) const {
  auto space = gpu::AddressSpaceAttr::get(elementType.getContext(),
                                          gpu::AddressSpace::Workgroup);
  gpu::GPUFuncOp kernel = function;
  return kernel.addWorkgroupAttribution(
      MemRefType::get(size, elementType, MemRefLayoutAttrInterface(), space),
      kernel.getLoc());
}

std::pair<Value, int64_t> Thread::extendShared(Type elementType,
                                               int64_t size) const {
  gpu::GPUFuncOp kernel = function;
  for (Value memory : kernel.getWorkgroupAttributions()) {
    auto type = cast<MemRefType>(memory.getType());
    if (type.getElementType() != elementType)
      continue;
    memory.setType(type.clone(ArrayRef(type.getNumElements() + size)));
    return {memory, type.getNumElements()};
  }
  return {allocateShared(elementType, size), 0};
}

void Thread::warmUp(function_ref<void()> prefetches) const {
  buildIf(blockId * blockSize < kResidentThreads, prefetches);
}

void Launcher::launch(const Layout &layout, const Twine &variant,
                      const Twine &description, Index gridSize,
                      int64_t blockSize,
                      function_ref<void(const Thread &)> body) {
  launch(layout, variant,
         description + ", " + Twine(blockSize) + " threads a block", gridSize,
         Index(builder, blockSize), blockSize, body);
}

void Launcher::launch(const Layout &layout, const Twine &variant,
                      const Twine &description, Index gridSize, Index blockSize,
                      int64_t maxBlockSize,
                      function_ref<void(const Thread &)> body) {
  OpBuilder detached(builder.getContext());
  auto function =
      gpu::GPUFuncOp::create(detached, builder.getLoc(),
                             getKernelName(layout.kernel->getOp(), variant),
                             builder.getFunctionType({}, {}));
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                    builder.getUnitAttr());
  auto bound =
      builder.getDenseI32ArrayAttr({static_cast<int32_t>(maxBlockSize), 1, 1});
  if (getConstantIntValue(blockSize.getValue()) == maxBlockSize)
    function.setKnownBlockSizeAttr(bound);
  else
    function->setAttr(kMaxBlockSizeAttrName, bound);

  Values operands = layout.outline(function, [&](const Layout &inside) {
    Value blockId = gpu::BlockIdOp::create(builder, gpu::Dimension::x);
    Value threadId = gpu::ThreadIdOp::create(builder, gpu::Dimension::x);
    body(
        {inside, {builder, blockId}, {builder, threadId}, function, blockSize});
    gpu::ReturnOp::create(builder);
  });

  function = cast<gpu::GPUFuncOp>(kernels.insert(function));

  Value one = Index(builder, 1);
  auto op = gpu::LaunchFuncOp::create(
      builder, function, gpu::KernelDim3{gridSize, one, one},
      gpu::KernelDim3{blockSize, one, one},
      /*dynamicSharedMemorySize=*/nullptr, operands);
  layout.annotate(op, description);
}
