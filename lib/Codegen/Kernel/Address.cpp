//===- Address.cpp --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The address of an element of a memref, as a number.
//
//===----------------------------------------------------------------------===//

#include "Address.h"

#include "Layout.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::act;

Index act::buildAddress(ImplicitLocOpBuilder &builder, Value memref,
                        ValueRange indices) {
  auto metadata = memref::ExtractStridedMetadataOp::create(builder, memref);
  Index position(builder, metadata.getOffset());
  for (auto [index, stride] : llvm::zip_equal(indices, metadata.getStrides()))
    position = position + Index(builder, index) * Index(builder, stride);
  return View{metadata.getBaseBuffer(), position, {}}.getAddress();
}
