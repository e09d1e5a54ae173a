//===- Strides.cpp --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Chooses layouts for the tensors that a caller allocates.
//
//===----------------------------------------------------------------------===//

#include "Overlap.h"
#include "act/Runtime/Program.h"

#include <algorithm>
#include <numeric>

using namespace actrt;

/// Returns strides without gaps. `order` lists dimensions, outermost first.
static std::vector<int64_t> getDenseStrides(const Shape &shape,
                                            const std::vector<size_t> &order) {
  std::vector<int64_t> strides(shape.size());
  // Unsigned, because a shape that overflows is refused only at the launch.
  uint64_t stride = 1;
  for (auto dim = order.rbegin(); dim != order.rend(); ++dim) {
    strides[*dim] = static_cast<int64_t>(stride);
    stride *= std::max<int64_t>(shape[*dim], 1);
  }
  return strides;
}

static std::vector<size_t> getRowMajorOrder(size_t rank) {
  std::vector<size_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

/// Returns whether `tensor` moves through memory along every dimension along
/// which `shape` does. A broadcast tensor says nothing about their order.
static bool definesOrder(const Tensor &tensor, const Shape &shape) {
  if (tensor.shape.size() != shape.size() ||
      tensor.strides.size() != shape.size())
    return false;
  for (size_t dim = 0; dim < shape.size(); ++dim)
    if (shape[dim] > 1 && (tensor.shape[dim] <= 1 || tensor.strides[dim] == 0))
      return false;
  return true;
}

std::vector<int64_t> actrt::getContiguousStrides(const Shape &shape) {
  return getDenseStrides(shape, getRowMajorOrder(shape.size()));
}

std::vector<int64_t>
actrt::getResultStrides(const Shape &shape,
                        const std::vector<Argument> &arguments) {
  for (const Argument &argument : arguments) {
    const auto *model = std::get_if<Tensor>(&argument);
    if (!model || !definesOrder(*model, shape))
      continue;

    // The stride of a dimension of one element is arbitrary, so such dimensions
    // stay where they are and the others trade places.
    std::vector<size_t> order = getRowMajorOrder(shape.size());
    for (size_t i = 0; i < order.size(); ++i)
      for (size_t j = i + 1; j < order.size(); ++j)
        if (shape[order[i]] > 1 && shape[order[j]] > 1 &&
            getMagnitude(model->strides[order[j]]) >
                getMagnitude(model->strides[order[i]]))
          std::swap(order[i], order[j]);
    return getDenseStrides(shape, order);
  }
  return getContiguousStrides(shape);
}
