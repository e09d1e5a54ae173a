//===- NpyFuzzer.cpp ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Fuzzes the `.npy` reader. An array that it accepts must have the same values
// after it is written and read again.
//
//===----------------------------------------------------------------------===//

#include "act-run/Npy.h"

#include "Require.h"

#include <cmath>

using namespace mlir::act::tool;

static void requireSameValues(const Array &lhs, const Array &rhs) {
  REQUIRE(lhs.getShape() == rhs.getShape());
  for (Cursor a(lhs), b(rhs); !a.isDone(); a.advance(), b.advance())
    REQUIRE(a.load() == b.load() ||
            (std::isnan(a.load()) && std::isnan(b.load())));
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  for (ElementType type :
       {ElementType::F16, ElementType::BF16, ElementType::F32, ElementType::F64,
        ElementType::F8E4M3FN, ElementType::F8E5M2, ElementType::I32}) {
    Result<Array> array = parseNpy({data, size}, type);
    if (!array.ok()) {
      REQUIRE(!array.error().message.empty());
      continue;
    }
    REQUIRE(static_cast<size_t>(array->getNumElements()) <= size);

    std::string written;
    llvm::raw_string_ostream stream(written);
    writeNpy(*array, stream);
    Result<Array> copy = parseNpy(written, type);
    REQUIRE(copy.ok());
    requireSameValues(*array, *copy);
  }
  return 0;
}
