//===- Plan.cpp -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Checks a call against its function's manifest, and works out what to launch.
//
//===----------------------------------------------------------------------===//

#include "Plan.h"

#include "act/Runtime/Elements.h"

#include <algorithm>
#include <cmath>
#include <limits>

using namespace actrt;
using std::to_string;

/// The widest vector that a kernel loads.
static constexpr uintptr_t kWorkspaceAlignment = 16;

/// What the CUDA allocator gives, so that no two temporaries share a cache
/// line.
static constexpr size_t kTemporaryAlignment = 256;

/// More elements than any device holds, and few enough that neither their bytes
/// nor the manifest's arithmetic on them can overflow.
static constexpr int64_t kMaxElements = int64_t{1} << 56;

/// CUDA's limit on a grid's first dimension.
static constexpr int64_t kMaxGridSize = std::numeric_limits<int32_t>::max();

std::string actrt::describeBuffer(const Function &function, size_t buffer) {
  if (buffer < function.arguments.size())
    return "argument " + to_string(buffer);
  buffer -= function.arguments.size();
  if (buffer < function.results.size())
    return "result " + to_string(buffer);
  return "temporary " + to_string(buffer - function.results.size());
}

static std::string toString(const std::vector<int64_t> &list) {
  std::string text = "[";
  for (size_t i = 0; i < list.size(); ++i)
    text += (i == 0 ? "" : ", ") + to_string(list[i]);
  return text + "]";
}

static Error makeError(const Function &function, size_t buffer,
                       const std::string &problem) {
  return {describeBuffer(function, buffer) + " of '" + function.name + "' " +
          problem};
}

static Status checkCount(const Function &function, const char *noun,
                         size_t expected, size_t given) {
  if (given == expected)
    return {};
  return Error{"'" + function.name + "' has " + to_string(expected) + " " +
               noun + (expected == 1 ? "" : "s") + ", but the call has " +
               to_string(given)};
}

static Status checkExtents(const Function &function, size_t buffer,
                           const Shape &shape) {
  int64_t numElements = 1;
  for (int64_t extent : shape) {
    if (extent < 0)
      return makeError(function, buffer,
                       "has a negative extent: " + toString(shape));
    if (__builtin_mul_overflow(numElements, std::max<int64_t>(extent, 1),
                               &numElements) ||
        numElements > kMaxElements)
      return makeError(function, buffer,
                       "has too many elements: " + toString(shape));
  }
  return {};
}

static Error makeMismatch(const Function &function, size_t buffer,
                          const Parameter &parameter,
                          const std::string &found) {
  return makeError(function, buffer,
                   found + ", but its type is " + formatType(parameter));
}

/// `tensor` is null for a scalar.
static Status checkType(const Function &function, size_t buffer,
                        const Parameter &parameter, const Tensor *tensor) {
  if (parameter.isScalar != !tensor)
    return makeMismatch(function, buffer, parameter,
                        tensor ? "is a tensor" : "is a scalar");
  if (tensor && tensor->type != parameter.type)
    return makeMismatch(function, buffer, parameter,
                        std::string("has ") + getName(tensor->type) +
                            " elements");
  return {};
}

static Status checkOperand(const Function &function, size_t buffer,
                           const Parameter &parameter, const Tensor *tensor) {
  if (Status status = checkType(function, buffer, parameter, tensor);
      !status.ok() || !tensor)
    return status;
  const Shape &shape = tensor->shape;
  if (shape.size() != parameter.shape.size())
    return makeMismatch(function, buffer, parameter,
                        "has rank " + to_string(shape.size()));
  for (size_t dim = 0; dim < shape.size(); ++dim)
    if (parameter.shape[dim] != Parameter::kDynamic &&
        parameter.shape[dim] != shape[dim])
      return makeMismatch(function, buffer, parameter,
                          "has shape " + toString(shape));
  return checkExtents(function, buffer, shape);
}

static Status checkArguments(const Function &function,
                             const std::vector<Argument> &arguments,
                             decltype(checkOperand) check = checkOperand) {
  if (Status status = checkCount(function, "argument",
                                 function.arguments.size(), arguments.size());
      !status.ok())
    return status;
  for (size_t i = 0; i < arguments.size(); ++i)
    if (Status status = check(function, i, function.arguments[i],
                              std::get_if<Tensor>(&arguments[i]));
        !status.ok())
      return status;
  return {};
}

Status actrt::checkOperandTypes(const Function &function,
                                const std::vector<Argument> &arguments,
                                const std::vector<Tensor> *results) {
  Status status = checkArguments(function, arguments, checkType);
  if (!status.ok() || !results)
    return status;
  status =
      checkCount(function, "result", function.results.size(), results->size());
  for (size_t i = 0; status.ok() && i < results->size(); ++i)
    status = checkType(function, arguments.size() + i, function.results[i],
                       &(*results)[i]);
  return status;
}

static Shape getResultShape(const Function &function, size_t result,
                            const Values &values) {
  Shape shape;
  shape.reserve(function.resultExtents[result].size());
  for (ValueId extent : function.resultExtents[result])
    shape.push_back(values[extent]);
  return shape;
}

static Status checkResults(const Function &function,
                           const std::vector<Tensor> &results,
                           const Values &values) {
  if (Status status = checkCount(function, "result", function.results.size(),
                                 results.size());
      !status.ok())
    return status;
  for (size_t i = 0; i < results.size(); ++i) {
    size_t buffer = function.arguments.size() + i;
    if (Status status =
            checkOperand(function, buffer, function.results[i], &results[i]);
        !status.ok())
      return status;
    const Shape &shape = results[i].shape;
    if (!std::equal(
            shape.begin(), shape.end(), function.resultExtents[i].begin(),
            [&](int64_t extent, ValueId id) { return extent == values[id]; }))
      return makeError(function, buffer,
                       "has shape " + toString(shape) +
                           ", but the arguments give it shape " +
                           toString(getResultShape(function, i, values)));
  }
  return {};
}

static Result<Bounds> checkMemory(const Function &function, size_t buffer,
                                  const Tensor &tensor) {
  if (tensor.strides.size() != tensor.shape.size())
    return makeError(function, buffer,
                     "has rank " + to_string(tensor.shape.size()) + " but " +
                         to_string(tensor.strides.size()) + " strides");
  std::optional<Bounds> bounds = getBounds(tensor);
  if (bounds && bounds->isEmpty())
    return *bounds;
  if (!tensor.data)
    return makeError(function, buffer,
                     "has shape " + toString(tensor.shape) +
                         " but a null pointer");
  if (!bounds)
    return makeError(function, buffer,
                     "reaches outside memory with shape " +
                         toString(tensor.shape) + " and strides " +
                         toString(tensor.strides));
  int64_t width = getByteWidth(tensor.type);
  if (int64_t excess = bounds->begin & (width - 1))
    return makeError(function, buffer,
                     "is misaligned: its address is " + to_string(excess) +
                         " past a multiple of " + to_string(width) + " bytes");
  return *bounds;
}

/// Places the temporaries from address `base` on, appends their addresses, and
/// returns the bytes that they take.
static Result<size_t> placeTemporaries(const Function &function,
                                       const Values &values, uint64_t base,
                                       std::vector<uint64_t> &addresses) {
  size_t bytes = 0;
  for (const Temporary &temporary : function.temporaries) {
    int64_t numElements = values[temporary.numElements];
    if (numElements < 0 || numElements > kMaxElements || bytes > kMaxElements)
      return Error{"'" + function.name + "' would need a temporary of " +
                   to_string(numElements) + " elements, which cannot exist"};
    addresses.push_back(base + bytes);
    bytes += numElements * getByteWidth(temporary.type);
    bytes += -bytes % kTemporaryAlignment;
  }
  return bytes;
}

static Status checkWorkspace(const Function &function, const Call &call,
                             size_t needed) {
  if (needed == 0)
    return {};
  size_t given = call.workspace ? call.workspaceBytes : 0;
  if (given < needed)
    return Error{"'" + function.name + "' needs a workspace of " +
                 to_string(needed) + " bytes, but the call has " +
                 to_string(given)};
  if (uintptr_t excess =
          reinterpret_cast<uintptr_t>(call.workspace) % kWorkspaceAlignment)
    return Error{"the workspace of '" + function.name +
                 "' is misaligned: its address is " + to_string(excess) +
                 " past a multiple of " + to_string(kWorkspaceAlignment) +
                 " bytes"};
  return {};
}

static Status bindBuffers(const Function &function, const Call &call,
                          const std::vector<Allocation> &constants,
                          Plan &plan) {
  size_t numArguments = call.arguments.size();
  size_t numParameters = numArguments + call.results.size();
  plan.buffers.assign(numParameters, 0);
  plan.bounds.assign(numParameters, Bounds());
  for (size_t i = 0; i < numParameters; ++i) {
    uint64_t &slot = plan.buffers[i];
    const Tensor *tensor = i < numArguments
                               ? std::get_if<Tensor>(&call.arguments[i])
                               : &call.results[i - numArguments];
    if (!tensor) {
      double number = *std::get_if<double>(&call.arguments[i]);
      ElementType type = function.arguments[i].type;
      // From 2^53 on, a double may be the rounding of another integer.
      if (isInteger(type) &&
          !(std::trunc(number) == number && std::fabs(number) < 0x1p53))
        return makeMismatch(function, i, function.arguments[i],
                            "is no whole number below 2^53 in magnitude");
      storeElement(number, type, &slot);
      continue;
    }
    Result<Bounds> bounds = checkMemory(function, i, *tensor);
    if (!bounds.ok())
      return bounds.error();
    plan.bounds[i] = *bounds;
    slot = reinterpret_cast<uintptr_t>(tensor->data);
  }

  Result<size_t> bytes = placeTemporaries(
      function, plan.values, reinterpret_cast<uintptr_t>(call.workspace),
      plan.buffers);
  if (!bytes.ok())
    return bytes.error();
  plan.workspaceBytes = *bytes;
  for (const Allocation &constant : constants)
    plan.buffers.push_back(reinterpret_cast<uintptr_t>(constant.get()));
  return checkWorkspace(function, call, plan.workspaceBytes);
}

Grid actrt::getGrid(const Launch &launch, const Plan &plan) {
  auto get = [&](std::optional<ValueId> value, int64_t otherwise) {
    return value ? plan.values[*value] : otherwise;
  };
  return {plan.values[launch.gridSize],
          get(launch.dynamicBlockSize, launch.blockSize),
          get(launch.sharedBytes, 0), get(launch.clusterSize, 1)};
}

static Status selectLaunches(const Function &function, Plan &plan) {
  plan.launches.clear();
  for (const Launch &launch : function.launches) {
    if (!plan.values[launch.condition] || plan.values[launch.gridSize] == 0)
      continue;
    auto [gridSize, blockSize, sharedBytes, clusterSize] =
        getGrid(launch, plan);
    if (gridSize < 0 || gridSize > kMaxGridSize)
      return Error{"'" + function.name + "' would need a grid of " +
                   to_string(static_cast<uint64_t>(gridSize)) +
                   " blocks, but the limit is " + to_string(kMaxGridSize)};
    if (blockSize < 1 || blockSize > kMaxBlockSize)
      return Error{"'" + function.name + "' would need blocks of " +
                   to_string(blockSize) + " threads, not 1 to " +
                   to_string(kMaxBlockSize)};
    if (sharedBytes < 0 || sharedBytes > kMaxSharedBytes)
      return Error{"'" + function.name + "' would need " +
                   to_string(sharedBytes) + " bytes of shared memory"};
    if (clusterSize < 1 || clusterSize > kMaxClusterSize ||
        (clusterSize > 1 && gridSize % clusterSize != 0))
      return Error{"'" + function.name + "' would need clusters of " +
                   to_string(clusterSize) + " in a grid of " +
                   to_string(gridSize) + " blocks"};
    plan.launches.push_back(&launch);
  }
  return {};
}

Result<Requirements>
actrt::planRequirements(const Function &function,
                        const std::vector<Argument> &arguments) {
  if (Status status = checkArguments(function, arguments); !status.ok())
    return status.error();
  Values values = evaluate(function, arguments, /*results=*/{});
  if (Status status = runChecks(function, values); !status.ok())
    return status.error();

  Requirements requirements;
  for (size_t i = 0; i < function.results.size(); ++i) {
    requirements.resultShapes.push_back(getResultShape(function, i, values));
    if (Status status = checkExtents(function, arguments.size() + i,
                                     requirements.resultShapes.back());
        !status.ok())
      return status.error();
  }
  if (function.temporaries.empty())
    return requirements;

  // The temporaries may be sized by the results' extents, only now known.
  std::vector<Tensor> results(function.results.size());
  for (size_t i = 0; i < results.size(); ++i)
    results[i].shape = requirements.resultShapes[i];
  std::vector<uint64_t> offsets;
  Result<size_t> bytes = placeTemporaries(
      function, evaluate(function, arguments, results), /*base=*/0, offsets);
  if (!bytes.ok())
    return bytes.error();
  requirements.workspaceBytes = *bytes;
  return requirements;
}

Status actrt::planCall(const Function &function, const Call &call,
                       const IncrementalEvaluator &evaluator,
                       const std::vector<Allocation> &constants, Plan &plan) {
  if (Status status = checkArguments(function, call.arguments); !status.ok())
    return status;
  evaluator.update(call.arguments, call.results, plan.values);
  if (Status status = runChecks(function, plan.values); !status.ok())
    return status;
  if (Status status = checkResults(function, call.results, plan.values);
      !status.ok())
    return status;
  if (Status status = bindBuffers(function, call, constants, plan);
      !status.ok())
    return status;
  return selectLaunches(function, plan);
}
