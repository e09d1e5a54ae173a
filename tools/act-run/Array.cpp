//===- Array.cpp ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A tensor in host memory.
//
//===----------------------------------------------------------------------===//

#include "Array.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/MathExtras.h"

#include <cmath>

using namespace mlir::act;
using namespace mlir::act::tool;

Result<int64_t> tool::getDenseBytes(const Shape &shape, ElementType type) {
  int64_t bytes = actrt::getByteWidth(type);
  for (int64_t extent : shape)
    if (llvm::MulOverflow(bytes, std::max<int64_t>(extent, 1), bytes))
      return makeError(formatType(shape, type) + " is too large to address");
  return llvm::is_contained(shape, 0) ? 0 : bytes;
}

std::string tool::formatType(const Shape &shape, ElementType type) {
  return actrt::formatType({type, /*isScalar=*/false, shape});
}

std::string tool::formatValue(double value, ElementType type) {
  // A NaN's sign means nothing, and differs between devices.
  if (std::isnan(value))
    return "nan";
  int digits = 5;
  if (type == ElementType::F32)
    digits = std::numeric_limits<float>::max_digits10;
  else if (type == ElementType::F64 || actrt::isInteger(type))
    digits = std::numeric_limits<double>::max_digits10;
  std::string text;
  llvm::raw_string_ostream(text) << llvm::format("%.*g", digits, value);
  return text;
}

Result<Array> Array::allocate(const Shape &shape, ElementType type) {
  Result<int64_t> bytes = getDenseBytes(shape, type);
  if (!bytes.ok())
    return bytes.error();

  Array array;
  // The size is the user's, and `new` would abort where malloc returns null.
  array.data.reset(
      static_cast<char *>(std::malloc(std::max<int64_t>(*bytes, 1))));
  if (!array.data)
    return makeError("out of host memory: " + formatType(shape, type) +
                     " takes " + countOf(*bytes, "byte"));
  array.type = type;
  array.width = actrt::getByteWidth(type);
  array.bytes = *bytes;
  array.setView(shape, actrt::getContiguousStrides(shape));
  return array;
}

int64_t Array::getNumElements() const { return llvm::product_of(shape); }

void tool::printSummary(const Array &array, llvm::raw_ostream &os) {
  constexpr int64_t kNumShown = 8;
  ElementType type = array.getType();

  os << formatType(array.getShape(), type) << " [";
  llvm::ListSeparator separator;
  Cursor head(array);
  for (int64_t i = 0; i < kNumShown && !head.isDone(); ++i, head.advance())
    os << separator << formatValue(head.load(), type);
  if (head.isDone()) {
    os << "]\n";
    return;
  }

  double least = NAN, greatest = NAN;
  int64_t numNaNs = 0;
  for (Cursor cursor(array); !cursor.isDone(); cursor.advance()) {
    double value = cursor.load();
    numNaNs += std::isnan(value);
    least = std::fmin(least, value);
    greatest = std::fmax(greatest, value);
  }
  os << ", ...], min " << formatValue(least, type) << ", max "
     << formatValue(greatest, type);
  if (numNaNs)
    os << ", " << countOf(numNaNs, "NaN");
  os << '\n';
}
