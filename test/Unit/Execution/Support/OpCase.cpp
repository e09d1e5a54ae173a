//===- OpCase.cpp ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Writes the MLIR for a function that applies one op, its VJP or both.
//
//===----------------------------------------------------------------------===//

#include "OpCase.h"

using namespace actrt;
using namespace actrt::test;
using std::to_string;

std::string test::toString(const Parameter &type) {
  if (type.isScalar)
    return getName(type.type);
  std::string text = "tensor<";
  for (int64_t extent : type.shape)
    text += (extent == kAny ? "?" : to_string(extent)) + "x";
  return text + getName(type.type) + ">";
}

static std::vector<std::string> toStrings(const std::vector<Parameter> &types) {
  std::vector<std::string> texts(types.size());
  std::transform(types.begin(), types.end(), texts.begin(), toString);
  return texts;
}

std::string test::join(const std::vector<std::string> &parts,
                       const std::string &separator) {
  std::string text;
  for (size_t i = 0; i < parts.size(); ++i)
    text.append(i == 0 ? "" : separator).append(parts[i]);
  return text;
}

std::string test::replaceAll(std::string text, const std::string &from,
                             const std::string &to) {
  for (size_t at = text.find(from); at != std::string::npos;
       at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

std::string test::makeFunction(const std::vector<std::string> &argumentTypes,
                               const std::string &body,
                               const std::vector<std::string> &results,
                               const std::vector<std::string> &resultTypes) {
  std::vector<std::string> arguments(argumentTypes.size());
  for (size_t i = 0; i < arguments.size(); ++i)
    arguments[i] = "%a" + to_string(i) + ": " + argumentTypes[i];
  return "func.func @f(" + join(arguments) + ") -> (" + join(resultTypes) +
         ") {\n" + body + "  return " + join(results) + " : " +
         join(resultTypes) + "\n}\n";
}

Shape test::resolveShape(const Parameter &type, const Shape &shape) {
  Shape resolved = type.shape;
  for (size_t dim = 0; dim < resolved.size(); ++dim)
    if (resolved[dim] == kAny)
      resolved[dim] = shape[dim];
  return resolved;
}

static Parameter getValueType(const OpCase &c) {
  Shape shape;
  for (const Parameter &operand : c.operands) {
    shape.resize(std::max(shape.size(), operand.shape.size()), 1);
    for (size_t dim = 0; dim < operand.shape.size(); ++dim)
      if (operand.shape[dim] != 1)
        shape[dim] = operand.shape[dim];
  }
  return tensor(c.resultType, shape);
}

static std::vector<size_t> getTensorPositions(const OpCase &c) {
  std::vector<size_t> positions;
  for (size_t i = 0; i < c.operands.size(); ++i)
    if (!c.operands[i].isScalar)
      positions.push_back(i);
  return positions;
}

OpCase OpCase::get(Form form, ElementType type, size_t rank) {
  OpCase c = {form.op, {}, type};
  for (size_t i = 0; i < form.numOperands; ++i)
    c.operands.push_back(i < form.op->numTensors
                             ? tensor(type, Shape(rank, kAny))
                             : scalar(type == kF64 ? kF64 : kF32));
  return c;
}

OpCase OpCase::getPointwise(Form form, ElementType type) {
  std::vector<Parameter> operands(form.numOperands, tensor(type, {kAny}));
  return OpCase{form.op, operands, type}.valueAndGradients();
}

OpCase OpCase::gradients(std::vector<size_t> positions) const {
  OpCase c = valueAndGradients(std::move(positions));
  c.hasValue = false;
  return c;
}

OpCase OpCase::valueAndGradients(std::vector<size_t> positions) const {
  OpCase c = *this;
  c.hasValue = true;
  c.wrt = positions.empty() ? getTensorPositions(c) : std::move(positions);
  return c;
}

std::vector<Parameter> OpCase::getArgumentTypes() const {
  std::vector<Parameter> types = operands;
  if (!wrt.empty())
    types.insert(types.begin(), getValueType(*this));
  return types;
}

std::vector<Parameter> OpCase::getResultTypes() const {
  std::vector<Parameter> types;
  if (hasValue)
    types.push_back(getValueType(*this));
  for (size_t position : wrt)
    types.push_back(operands[position]);
  return types;
}

std::string OpCase::getSource() const {
  std::vector<std::string> names(operands.size());
  for (size_t i = 0; i < names.size(); ++i)
    names[i] = "%a" + to_string(wrt.empty() ? i : i + 1);
  std::string mnemonic = std::string("act.") + op->mnemonic;
  std::string tail = join(names) + op->clause;

  std::string body;
  std::vector<std::string> results;
  if (hasValue) {
    results.emplace_back("%y");
    body += "  %y = " + mnemonic + " " + tail + " : (" +
            join(toStrings(operands)) + ") -> " +
            toString(getValueType(*this)) + "\n";
  }
  if (!wrt.empty()) {
    std::vector<std::string> positions;
    std::vector<std::string> gradientNames;
    for (size_t position : wrt) {
      positions.push_back(to_string(position));
      gradientNames.push_back("%d" + positions.back());
    }
    if (wrt != getTensorPositions(*this))
      tail += " wrt [" + join(positions) + "]";
    results.insert(results.end(), gradientNames.begin(), gradientNames.end());
    body += "  " + join(gradientNames) + " = " + mnemonic + "_vjp %a0, " +
            tail + " : (" + join(toStrings(getArgumentTypes())) + ") -> (" +
            join(toStrings(gradients(wrt).getResultTypes())) + ")\n";
  }
  return makeFunction(toStrings(getArgumentTypes()), body, results,
                      toStrings(getResultTypes()));
}

Arrays OpCase::drawArguments(
    Random &random, const Shape &shape,
    const std::function<Layout(const Shape &)> &getLayout) const {
  std::vector<OperandInfo> ranges = op->operands;
  if (!wrt.empty())
    ranges.insert(ranges.begin(), {-2, 2});

  Arrays arguments;
  for (const Parameter &type : getArgumentTypes()) {
    OperandInfo range = ranges[arguments.size()];
    Shape extents = resolveShape(type, shape);
    arguments
        .emplace_back(type.type, extents,
                      getLayout ? getLayout(extents) : Layout())
        .fillUniform(random, range.low, range.high);
  }
  return arguments;
}
