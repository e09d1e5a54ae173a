//===- Aliasing.cpp -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The rules for which operands of a call may share memory.
//
//===----------------------------------------------------------------------===//

#include "Aliasing.h"

#include "Overlap.h"

using namespace actrt;

/// Returns `data` moved by `elements`, which may come from a wild stride.
static void *advance(void *data, ElementType type, uint64_t elements) {
  return reinterpret_cast<void *>(reinterpret_cast<uintptr_t>(data) +
                                  elements * getByteWidth(type));
}

/// Returns whether every index names the same bytes in both tensors.
static bool isSameMemory(const Tensor &lhs, const Tensor &rhs) {
  if (lhs.data != rhs.data || lhs.shape != rhs.shape ||
      getByteWidth(lhs.type) != getByteWidth(rhs.type))
    return false;
  for (size_t dim = 0; dim < lhs.shape.size(); ++dim)
    if (lhs.shape[dim] != 1 && lhs.strides[dim] != rhs.strides[dim])
      return false;
  return true;
}

/// Returns whether `part` is a result of `act.split` on `whole`.
static bool isSplitPart(const Tensor &part, const Tensor &whole) {
  if (whole.shape.empty() || whole.shape.back() % 2 != 0)
    return false;
  int64_t width = whole.shape.back() / 2;
  int64_t stride = whole.strides.back();
  Tensor candidate = whole;
  candidate.shape.back() = width;
  auto matches = [&](int64_t firstColumn, int64_t step) {
    candidate.data = advance(whole.data, whole.type, firstColumn * stride);
    candidate.strides.back() = step * stride;
    return isSameMemory(part, candidate);
  };
  return matches(0, 1) || matches(width, 1) || matches(0, 2) || matches(1, 2);
}

static bool isViewOf(const KernelOperand &operand, size_t buffer) {
  return operand.kind == KernelOperand::Kind::View &&
         operand.view.buffer == buffer;
}

static bool isWrite(const KernelOperand &operand) {
  return operand.kind == KernelOperand::Kind::View && operand.view.isWritten;
}

namespace {

class AliasChecker {
public:
  AliasChecker(const Function &function, const Call &call, const Plan &plan)
      : function(function), call(call), plan(plan),
        numArguments(call.arguments.size()),
        numParameters(numArguments + call.results.size()) {}

  Status run() const {
    for (size_t result = numArguments; result < numParameters; ++result)
      if (Status status = checkResult(result); !status.ok())
        return status;
    for (const Launch *launch : plan.launches)
      if (Status status = checkWrites(*launch); !status.ok())
        return status;
    return checkWorkspace();
  }

private:
  /// Returns an argument or a result, or null for a scalar.
  const Tensor *getTensor(size_t buffer) const {
    return buffer < numArguments ? std::get_if<Tensor>(&call.arguments[buffer])
                                 : &call.results[buffer - numArguments];
  }

  /// Returns the memory of a view of anything but a constant.
  Tensor resolve(const View &view) const {
    Tensor tensor;
    tensor.type = view.buffer < numParameters
                      ? getTensor(view.buffer)->type
                      : function.temporaries[view.buffer - numParameters].type;
    tensor.data = advance(reinterpret_cast<void *>(plan.buffers[view.buffer]),
                          tensor.type, plan.values[view.offset]);
    tensor.shape.resize(view.extents.size());
    tensor.strides.resize(view.extents.size());
    for (size_t dim = 0; dim < view.extents.size(); ++dim) {
      tensor.shape[dim] = plan.values[view.extents[dim]];
      tensor.strides[dim] = plan.values[view.strides[dim]];
    }
    return tensor;
  }

  Error refuse(Overlap overlap, size_t buffer, const std::string &other,
               const std::string &reason = "") const {
    std::string subject =
        describeBuffer(function, buffer) + " of '" + function.name + "'";
    if (overlap == Overlap::Unknown)
      return {"cannot tell whether " + subject + " overlaps " + other +
              ": the strides are too irregular and the search gave up; use "
              "separate, contiguous memory"};
    return {subject + " overlaps " + other + reason};
  }

  Status checkResult(size_t result) const {
    const Tensor &tensor = *getTensor(result);
    if (Overlap overlap = findSelfOverlap(tensor); overlap != Overlap::No)
      return refuse(overlap, result, "itself",
                    ": its strides give two elements one address");

    for (size_t other = 0; other < result; ++other) {
      if (!plan.bounds[result].intersects(plan.bounds[other]))
        continue;
      const Tensor *otherTensor = getTensor(other);
      Overlap overlap = findOverlap(tensor, *otherTensor);
      if (overlap == Overlap::No)
        continue;
      if (other >= numArguments)
        return refuse(overlap, result, describeBuffer(function, other));
      if (!isSameMemory(tensor, *otherTensor) &&
          !isSplitPart(tensor, *otherTensor))
        return refuse(overlap, result, describeBuffer(function, other),
                      " in part; to work in place it must be exactly the "
                      "argument, or one of its split parts, with elements of "
                      "the same size");
      if (Status status = checkInPlace(result, other); !status.ok())
        return status;
    }
    return {};
  }

  Status checkInPlace(size_t result, size_t argument) const {
    for (size_t writer = 0; writer < plan.launches.size(); ++writer)
      for (const KernelOperand &operand : plan.launches[writer]->operands)
        if (isViewOf(operand, result) && isWrite(operand))
          if (Status status = checkReaders(writer, operand.view, argument);
              !status.ok())
            return status;
    return {};
  }

  /// Checks that nothing reads `argument` after launch `writer` overwrites it.
  Status checkReaders(size_t writer, const View &write, size_t argument) const {
    Tensor written = resolve(write);
    for (size_t reader = writer; reader < plan.launches.size(); ++reader) {
      for (const KernelOperand &operand : plan.launches[reader]->operands) {
        if (!isViewOf(operand, argument))
          continue;
        Tensor read = resolve(operand.view);
        // A sum's view names one element from many iterations, which would
        // still be reading it when the first one writes.
        if (reader == writer && isSameMemory(read, written) &&
            findSelfOverlap(written) == Overlap::No)
          continue;
        if (Overlap overlap = findOverlap(read, written);
            overlap != Overlap::No)
          return refuse(overlap, write.buffer,
                        describeBuffer(function, argument),
                        ", which would be read after it is overwritten; give "
                        "the result its own memory");
      }
    }
    return {};
  }

  /// Different buffers are disjoint by the other rules, so only two views of
  /// one buffer can collide.
  Status checkWrites(const Launch &launch) const {
    const std::vector<KernelOperand> &operands = launch.operands;
    for (size_t i = 0; i < operands.size(); ++i) {
      if (!isWrite(operands[i]))
        continue;
      const View &view = operands[i].view;
      for (size_t j = 0; j < i; ++j) {
        if (!isWrite(operands[j]) || !isViewOf(operands[j], view.buffer))
          continue;
        if (Overlap overlap =
                findOverlap(resolve(view), resolve(operands[j].view));
            overlap != Overlap::No)
          return refuse(overlap, view.buffer, "itself",
                        ": kernel '" + launch.kernel +
                            "' would write one element through two views");
      }
    }
    return {};
  }

  Status checkWorkspace() const {
    if (plan.workspaceBytes == 0)
      return {};
    // Any type will do, as the size is a multiple of every width.
    constexpr ElementType kType = ElementType::F64;
    auto begin = reinterpret_cast<int64_t>(call.workspace);
    auto bytes = static_cast<int64_t>(plan.workspaceBytes);
    for (size_t buffer = 0; buffer < numParameters; ++buffer) {
      if (!plan.bounds[buffer].intersects({begin, begin + bytes}))
        continue;
      Tensor workspace = {
          kType, call.workspace, {bytes / getByteWidth(kType)}, {1}};
      if (Overlap overlap = findOverlap(*getTensor(buffer), workspace);
          overlap != Overlap::No)
        return refuse(overlap, buffer, "the workspace");
    }
    return {};
  }

  const Function &function;
  const Call &call;
  const Plan &plan;
  size_t numArguments;
  size_t numParameters;
};

} // namespace

Status actrt::checkAliasing(const Function &function, const Call &call,
                            const Plan &plan) {
  return AliasChecker(function, call, plan).run();
}
