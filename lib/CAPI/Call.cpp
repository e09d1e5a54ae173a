//===- Call.cpp -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The C interface to calls.
//
//===----------------------------------------------------------------------===//

#include "Handles.h"
#include "act/Runtime/Threads.h"

#include <algorithm>
#include <cstring>

using namespace actrt;
using namespace actrt::capi;

/// More than any kernel has parameters for. It catches an uninitialised rank.
static constexpr size_t kMaxRank = 1024;

/// Fills `tensor`, whose vectors have room from the last call.
static ActError *unwrap(const ActOperand &operand, const char *noun,
                        size_t index, Tensor &tensor) {
  auto fail = [&](ActErrorKind kind, const char *problem) {
    return wrap(kind, {noun + (" " + std::to_string(index)) + " " + problem});
  };
  if (operand.isScalar)
    return fail(ActErrorKindType,
                "is a scalar; give it memory as a tensor of rank 0");
  // C may store any number in an enum, which C++ may not then read as one.
  std::underlying_type_t<ActElementType> type = 0;
  std::memcpy(&type, &operand.type, sizeof(type));
  if (type >= std::size(kFormats))
    return fail(ActErrorKindType, "has an unknown element type");
  if (operand.rank > kMaxRank)
    return fail(ActErrorKindValue, "has an impossible rank");
  if (operand.rank != 0 && !operand.shape)
    return fail(ActErrorKindValue, "has a rank but no shape");

  tensor.type = kFormats[type].type;
  tensor.data = operand.data;
  tensor.shape.assign(operand.shape, operand.shape + operand.rank);
  if (operand.strides)
    tensor.strides.assign(operand.strides, operand.strides + operand.rank);
  else
    tensor.strides = getContiguousStrides(tensor.shape);
  return nullptr;
}

static ActError *unwrap(const ActOperand *operands, size_t count,
                        std::vector<Argument> &arguments) {
  arguments.resize(count);
  for (size_t i = 0; i < count; ++i) {
    if (operands[i].isScalar) {
      arguments[i] = operands[i].scalar;
      continue;
    }
    auto *tensor = std::get_if<Tensor>(&arguments[i]);
    if (ActError *error =
            unwrap(operands[i], "argument", i,
                   tensor ? *tensor : arguments[i].emplace<Tensor>()))
      return error;
  }
  return nullptr;
}

ActError *actFunctionInferResults(const ActFunction *function,
                                  const ActOperand *arguments,
                                  size_t numArguments, const ActLayout *results,
                                  size_t *workspaceSize) {
  Spare<Call>::Loan call = function->lastCall.borrow();
  if (ActError *error = unwrap(arguments, numArguments, call->arguments))
    return error;
  Result<Requirements> needs =
      Program::getRequirements(function->function, call->arguments);
  if (!needs.ok()) {
    Status types = Program::checkTypes(function->function, call->arguments);
    return types.ok() ? wrap(ActErrorKindValue, needs.error())
                      : wrap(ActErrorKindType, types.error());
  }

  for (const Shape &shape : needs->resultShapes) {
    std::vector<int64_t> strides = getResultStrides(shape, call->arguments);
    std::copy(shape.begin(), shape.end(), results->shape);
    std::copy(strides.begin(), strides.end(), results->strides);
    ++results;
  }
  *workspaceSize = needs->workspaceBytes;
  return nullptr;
}

ActError *actFunctionLaunch(const ActFunction *function, const ActCall *call) {
  Spare<Call>::Loan operands = function->lastCall.borrow();
  if (ActError *error =
          unwrap(call->arguments, call->numArguments, operands->arguments))
    return error;
  operands->results.resize(call->numResults);
  for (size_t i = 0; i < call->numResults; ++i)
    if (ActError *error =
            unwrap(call->results[i], "result", i, operands->results[i]))
      return error;
  operands->workspace = call->workspace;
  operands->workspaceBytes = call->workspaceSize;

  const Function &callee = function->function;
  Status status = function->program.launch(callee, *operands, call->stream);
  if (status.ok())
    return nullptr;

  // The kind of an error is the first stage that fails when taken alone.
  if (Status types =
          Program::checkTypes(callee, operands->arguments, &operands->results);
      !types.ok())
    return wrap(ActErrorKindType, types.error());
  bool isValid = function->program.explain(callee, *operands).ok();
  return wrap(isValid ? ActErrorKindDevice : ActErrorKindValue, status.error());
}

ActError *actFunctionLaunchOnThreads(const ActFunction *function,
                                     const ActCall *call,
                                     const ActThreads *threads) {
  ThreadsScope scope({threads->count, threads->run, threads->context});
  return actFunctionLaunch(function, call);
}
