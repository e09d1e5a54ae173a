//===- Operands.cpp -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The memory of one call on a device.
//
//===----------------------------------------------------------------------===//

#include "Operands.h"

using namespace mlir::act::tool;

/// Returns the arguments' types and layouts, without addresses.
static std::vector<actrt::Argument> describe(const Inputs &inputs) {
  std::vector<actrt::Argument> arguments;
  for (const Input &input : inputs.arguments) {
    if (const auto *array = std::get_if<Array>(&input))
      arguments.emplace_back(actrt::Tensor{
          array->getType(), nullptr, array->getShape(), array->getStrides()});
    else
      arguments.emplace_back(std::get<double>(input));
  }
  return arguments;
}

static bool isCounts(const actrt::Argument &argument) {
  const auto *tensor = std::get_if<actrt::Tensor>(&argument);
  return tensor && tensor->type == ElementType::I32;
}

Result<void *> Operands::allocate(size_t bytes) {
  Result<actrt::Allocation> allocation = device->allocate(bytes);
  if (!allocation.ok())
    return allocation.error();
  return allocations.emplace_back(std::move(*allocation)).get();
}

Status Operands::addResult(const Shape &shape, ElementType type) {
  Result<int64_t> bytes = getDenseBytes(shape, type);
  if (!bytes.ok())
    return bytes.error();
  Result<void *> data = allocate(*bytes);
  if (!data.ok())
    return data.error();
  call.results.push_back(
      {type, *data, shape, actrt::getResultStrides(shape, call.arguments)});
  resultBlocks.push_back(shape);
  if (llvm::none_of(call.arguments, isCounts))
    return {};

  // Rows beyond the counts are never written, and must not hold what was there.
  Result<Array> zeros = Array::allocate(shape, type);
  if (!zeros.ok())
    return zeros.error();
  std::fill_n(zeros->getData(), *bytes, 0);
  return device->upload(*data, zeros->getData(), *bytes);
}

Status Operands::addResultOver(const Shape &shape,
                               const actrt::Tensor &argument) {
  Shape half = argument.shape;
  if (!half.empty() && half.back() % 2 == 0)
    half.back() /= 2;
  if (shape != argument.shape && shape != half)
    return makeError("--in-place: " + formatType(shape, argument.type) +
                     " is neither all of " +
                     formatType(argument.shape, argument.type) +
                     " nor half of its last dimension");
  call.results.push_back(
      {argument.type, argument.data, shape, argument.strides});
  resultBlocks.push_back(argument.shape);
  return {};
}

Result<Operands> Operands::create(actrt::Device &device,
                                  const actrt::Function &function,
                                  const Inputs &inputs) {
  Operands operands(device);
  actrt::Call &call = operands.call;
  call.arguments = describe(inputs);
  Result<actrt::Requirements> requirements =
      actrt::Program::getRequirements(function, call.arguments);
  if (!requirements.ok())
    return requirements.error();

  for (auto [input, argument] : llvm::zip(inputs.arguments, call.arguments)) {
    const auto *array = std::get_if<Array>(&input);
    if (!array)
      continue;
    Result<void *> data = operands.allocate(array->getBytes());
    if (!data.ok())
      return data.error();
    Status status = device.upload(*data, array->getData(), array->getBytes());
    if (!status.ok())
      return status.error();
    std::get<actrt::Tensor>(argument).data = *data;
  }

  for (auto [index, shape] : llvm::enumerate(requirements->resultShapes)) {
    auto place = inputs.inPlace.find(index);
    Status status =
        place == inputs.inPlace.end()
            ? operands.addResult(shape, function.results[index].type)
            : operands.addResultOver(shape, std::get<actrt::Tensor>(
                                                call.arguments[place->second]));
    if (!status.ok())
      return status.error();
  }

  Result<void *> workspace = operands.allocate(requirements->workspaceBytes);
  if (!workspace.ok())
    return workspace.error();
  call.workspace = *workspace;
  call.workspaceBytes = requirements->workspaceBytes;
  return operands;
}

Result<std::vector<Array>> Operands::downloadResults() const {
  std::vector<Array> arrays;
  for (auto [result, block] : llvm::zip(call.results, resultBlocks)) {
    Result<Array> array = Array::allocate(block, result.type);
    if (!array.ok())
      return array.error();
    Status status =
        device->download(array->getData(), result.data, array->getBytes());
    if (!status.ok())
      return status.error();
    array->setView(result.shape, result.strides);
    arrays.push_back(std::move(*array));
  }
  return arrays;
}
