//===- Traffic.cpp --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Counts the memory that a call must move.
//
//===----------------------------------------------------------------------===//

#include "Traffic.h"

#include "act/Runtime/Evaluator.h"

#include <map>
#include <set>

using namespace mlir::act;
using namespace mlir::act::tool;

namespace {
/// The views that a call's launches take of one buffer.
class Footprint {
public:
  void add(const actrt::View &view, const actrt::Values &values) {
    int64_t count = 1;
    for (auto [extent, stride] : llvm::zip(view.extents, view.strides))
      if (values[stride] != 0 || values[extent] == 0)
        count *= values[extent];
    views.emplace(values[view.offset], count);
  }

  /// Views that differ are taken to be disjoint, as the parts of a split are.
  int64_t countElements(const actrt::Tensor &buffer) const {
    int64_t total = 0;
    for (auto [offset, count] : views)
      total += count;
    return std::min(total, llvm::product_of(buffer.shape));
  }

private:
  /// The offset and the number of distinct elements of each.
  std::set<std::pair<int64_t, int64_t>> views;
};
} // namespace

Traffic tool::countTraffic(const actrt::Function &function,
                           const actrt::Call &call,
                           llvm::ArrayRef<const actrt::Launch *> launches) {
  actrt::Values values =
      actrt::evaluate(function, call.arguments, call.results);

  size_t numArguments = call.arguments.size();
  std::map<actrt::BufferId, Footprint> footprints;
  for (const actrt::Launch *launch : launches)
    for (const actrt::KernelOperand &operand : launch->operands)
      if (operand.kind == actrt::KernelOperand::Kind::View &&
          operand.view.buffer < numArguments + call.results.size())
        footprints[operand.view.buffer].add(operand.view, values);

  Traffic traffic;
  for (const auto &[buffer, footprint] : footprints) {
    bool isResult = buffer >= numArguments;
    const actrt::Tensor &tensor =
        isResult ? call.results[buffer - numArguments]
                 : std::get<actrt::Tensor>(call.arguments[buffer]);
    int64_t bytes =
        footprint.countElements(tensor) * actrt::getByteWidth(tensor.type);
    traffic.transfers.push_back({tensor.type, isResult, bytes});
    traffic.bytes += bytes;
  }
  return traffic;
}
