//===- Array.h ------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A tensor in host memory.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TOOLS_ACT_RUN_ARRAY_H
#define ACT_TOOLS_ACT_RUN_ARRAY_H

#include "Common/Tool.h"
#include "act/Runtime/Elements.h"
#include "act/Runtime/Program.h"

#include "llvm/ADT/ArrayRef.h"

#include <cstdlib>

namespace mlir::act::tool {

using actrt::ElementType;
using actrt::Shape;

/// Returns whether `type` is a float that arithmetic is done on: not fp8 or
/// fp4.
inline bool isWideFloat(ElementType type) {
  return !actrt::isInteger(type) && actrt::getByteWidth(type) > 1;
}

/// Returns the bytes that a dense tensor takes, or an error if they, or one of
/// its strides, would not fit in 63 bits.
Result<int64_t> getDenseBytes(const Shape &shape, ElementType type);

/// Returns a type as MLIR writes it: "tensor<2x?xbf16>".
std::string formatType(const Shape &shape, ElementType type);

/// Returns `value` with enough digits to tell it from its neighbours in `type`.
std::string formatValue(double value, ElementType type);

/// A block of elements, and a view of it that starts at the first.
class Array {
public:
  /// Returns a row-major array whose elements are not initialised.
  static Result<Array> allocate(const Shape &shape, ElementType type);

  /// Views the same block another way. The view must lie within the block.
  void setView(Shape newShape, std::vector<int64_t> newStrides) {
    shape = std::move(newShape);
    strides = std::move(newStrides);
  }

  ElementType getType() const { return type; }
  const Shape &getShape() const { return shape; }
  const std::vector<int64_t> &getStrides() const { return strides; }
  int64_t getNumElements() const;

  char *getData() { return data.get(); }
  const char *getData() const { return data.get(); }
  /// Returns the size of the block, which may hold more than the view shows.
  int64_t getBytes() const { return bytes; }

  /// Access the element that lies `offset` elements into the block.
  const char *at(int64_t offset) const { return data.get() + offset * width; }
  double load(int64_t offset, int lane = 0) const {
    return actrt::loadElement(type, at(offset), lane);
  }
  void store(int64_t offset, double value) {
    actrt::storeElement(value, type, data.get() + offset * width);
  }

private:
  Array() = default;

  ElementType type = ElementType::F32;
  int64_t width = 0;
  Shape shape;
  std::vector<int64_t> strides;
  std::unique_ptr<char, decltype(&std::free)> data{nullptr, std::free};
  int64_t bytes = 0;
};

/// Walks the numbers of an array's view in row-major order, whatever its
/// strides.
class Cursor {
public:
  explicit Cursor(const Array &array)
      : array(array), indices(array.getShape().size()),
        remaining(array.getNumElements()),
        numLanes(actrt::getFormat(array.getType()).getLanes()) {}

  bool isDone() const { return remaining == 0; }
  int64_t getOffset() const { return offset; }
  const std::vector<int64_t> &getIndices() const { return indices; }
  double load() const { return array.load(offset, lane); }

  void advance() {
    if (++lane < numLanes)
      return;
    lane = 0;
    --remaining;
    for (size_t dim = indices.size(); dim-- > 0;) {
      offset += array.getStrides()[dim];
      if (++indices[dim] < array.getShape()[dim])
        return;
      offset -= indices[dim] * array.getStrides()[dim];
      indices[dim] = 0;
    }
  }

private:
  const Array &array;
  std::vector<int64_t> indices;
  int64_t remaining;
  int numLanes;
  int64_t offset = 0;
  int lane = 0;
};

/// Prints one line: the type, the first values and, if there are more, the
/// range of all.
void printSummary(const Array &array, llvm::raw_ostream &os);

} // namespace mlir::act::tool

#endif // ACT_TOOLS_ACT_RUN_ARRAY_H
