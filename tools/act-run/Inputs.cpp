//===- Inputs.cpp ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Turns the values of `--input` and `--in-place` into the data of a call.
//
//===----------------------------------------------------------------------===//

#include "Inputs.h"

#include "Npy.h"
#include "Random.h"

#include "llvm/ADT/StringExtras.h"

#include <cmath>

using namespace mlir::act;
using namespace mlir::act::tool;
using llvm::StringRef;
using llvm::Twine;

/// Parses "2x3". The empty string is rank 0.
static Result<Shape> parseShape(StringRef text) {
  Shape shape;
  if (text.empty())
    return shape;
  for (StringRef extent : llvm::split(text, 'x'))
    if (extent.getAsInteger(10, shape.emplace_back()) || shape.back() < 0)
      return makeError("expected a shape such as random:8192x14336");
  return shape;
}

static Result<Array> readArray(StringRef value, ElementType type,
                               unsigned position) {
  if (value.consume_front("random:")) {
    if (actrt::isInteger(type))
      return makeError("random: gives floats; an " +
                       Twine(actrt::getName(type)) +
                       " argument needs a .npy file of integers");
    Result<Shape> shape = parseShape(value);
    if (!shape.ok())
      return shape.error();
    return createRandomArray(*shape, type, /*seed=*/position);
  }

  if (value.empty())
    return makeError("expected a .npy file, a number or random:SHAPE");
  if (double number = 0; llvm::to_float(value, number)) {
    Result<Array> array = Array::allocate({}, type);
    if (!array.ok())
      return array;
    array->store(0, number);
    if (actrt::isInteger(type) && array->load(0) != number)
      return makeError("expected an integer that fits in " +
                       Twine(actrt::getName(type)));
    // From here on, `number` may be the rounding of another integer.
    if (actrt::isInteger(type) && std::fabs(number) >= 0x1p53)
      return makeError("expected an integer below 2^53 in magnitude");
    return array;
  }

  InputFile file;
  if (Status status = file.open(value); !status.ok())
    return makeError("not a number or random:SHAPE, and cannot be read: " +
                     status.error().message);
  return readNpy(file, type);
}

static Result<Input> readInput(StringRef value,
                               const actrt::Parameter &parameter,
                               unsigned position) {
  Result<Array> array = readArray(value, parameter.type, position);
  if (!array.ok())
    return array.error();
  // The launcher checks the extents.
  size_t rank = array->getShape().size();
  if (rank != parameter.shape.size())
    return makeError("it has rank " + Twine(rank) + ", but the argument is " +
                     actrt::formatType(parameter) + ", of rank " +
                     Twine(parameter.shape.size()));
  if (parameter.isScalar)
    return Input(array->load(0));
  return Input(std::move(*array));
}

static Status addInPlace(StringRef text, const actrt::Function &function,
                         Inputs &inputs) {
  auto [resultText, argumentText] = text.split(':');
  unsigned result = 0, argument = 0;
  if (resultText.getAsInteger(10, result) ||
      argumentText.getAsInteger(10, argument))
    return makeError("expected RESULT:ARGUMENT, two positions counted from 0");
  if (result >= function.results.size())
    return makeError("@" + function.name + " has " +
                     countOf(function.results.size(), "result"));
  if (argument >= function.arguments.size())
    return makeError("@" + function.name + " has " +
                     countOf(function.arguments.size(), "argument"));

  const actrt::Parameter &target = function.arguments[argument];
  if (target.isScalar || target.type != function.results[result].type)
    return makeError("a result of type " +
                     actrt::formatType(function.results[result]) +
                     " cannot be written over an argument of type " +
                     actrt::formatType(target));
  if (!inputs.inPlace.emplace(result, argument).second)
    return makeError("result " + Twine(result) + " already has a place");
  return {};
}

Result<Inputs> tool::readInputs(const actrt::Function &function,
                                llvm::ArrayRef<std::string> values,
                                llvm::ArrayRef<std::string> inPlace) {
  if (values.size() != function.arguments.size())
    return makeError(
        "@" + function.name + " takes " +
        countOf(function.arguments.size(), "argument") + " (" +
        llvm::join(llvm::map_range(function.arguments, actrt::formatType),
                   ", ") +
        "), but got " + Twine(values.size()) + "; give one --input for each");

  Inputs inputs;
  for (const std::string &text : inPlace)
    if (Status status = addInPlace(text, function, inputs); !status.ok())
      return makeError("--in-place=" + text + ": " + status.error().message);

  for (auto [position, value] : llvm::enumerate(values)) {
    Result<Input> input =
        readInput(value, function.arguments[position], position);
    if (!input.ok())
      return makeError("input " + Twine(position) + " ('" + value +
                       "'): " + input.error().message);
    inputs.arguments.push_back(std::move(*input));
  }
  return inputs;
}
