//===- Evaluator.cpp ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Runs a manifest's instructions.
//
//===----------------------------------------------------------------------===//

#include "act/Runtime/Evaluator.h"

#include "act/Runtime/Elements.h"

#include <algorithm>
#include <cstdio>

using namespace actrt;

static double toDouble(int64_t bits) {
  return loadElement(ElementType::F64, &bits);
}

static int64_t getRoundedBits(double value, ElementType type) {
  int64_t bits = 0;
  storeElement(value, type, &bits);
  storeElement(loadElement(type, &bits),
               isInteger(type) ? ElementType::I64 : ElementType::F64, &bits);
  return bits;
}

static int64_t getOrZero(const std::vector<int64_t> &list, size_t index) {
  return index < list.size() ? list[index] : 0;
}

namespace {
/// The state of one evaluation.
struct Frame {
  const Function &function;
  const std::vector<Argument> &arguments;
  const std::vector<Tensor> &results;
  int64_t *values;

  /// Returns null for an absent result.
  const Tensor *getTensor(size_t buffer) const {
    if (buffer < arguments.size())
      return std::get_if<Tensor>(&arguments[buffer]);
    buffer -= arguments.size();
    return buffer < results.size() ? &results[buffer] : nullptr;
  }

  /// A call would cost more than the instruction.
  [[gnu::always_inline]] uint64_t compute(ValueId id) const {
    const Instruction &instruction = function.instructions[id];
    const std::array<int64_t, 3> &operands = instruction.operands;
    auto s = [&](size_t i) { return values[operands[i]]; };
    auto u = [&](size_t i) { return static_cast<uint64_t>(s(i)); };
    auto tensor = [&] { return getTensor(operands[0]); };
    switch (instruction.opcode) {
    case Opcode::Constant:
      return operands[0];
    case Opcode::Extent:
      return tensor() ? getOrZero(tensor()->shape, operands[1]) : 0;
    case Opcode::Stride:
      return tensor() ? getOrZero(tensor()->strides, operands[1]) : 0;
    case Opcode::Address:
      return tensor() ? reinterpret_cast<uintptr_t>(tensor()->data) : 0;
    case Opcode::Scalar:
      return getRoundedBits(*std::get_if<double>(&arguments[operands[0]]),
                            function.arguments[operands[0]].type);
    case Opcode::Add:
      return u(0) + u(1);
    case Opcode::Sub:
      return u(0) - u(1);
    case Opcode::Mul:
      return u(0) * u(1);
    case Opcode::DivU:
      return u(1) == 0 ? 0 : u(0) / u(1);
    case Opcode::CeilDivU:
      return u(0) == 0 || u(1) == 0 ? 0 : (u(0) - 1) / u(1) + 1;
    case Opcode::ShrU:
      return u(1) < 64 ? u(0) >> u(1) : 0;
    case Opcode::MinS:
      return std::min(s(0), s(1));
    case Opcode::MaxS:
      return std::max(s(0), s(1));
    case Opcode::And:
      return u(0) & u(1);
    case Opcode::Or:
      return u(0) | u(1);
    case Opcode::Xor:
      return u(0) ^ u(1);
    case Opcode::Eq:
      return s(0) == s(1);
    case Opcode::Ne:
      return s(0) != s(1);
    case Opcode::LtS:
      return s(0) < s(1);
    case Opcode::LeS:
      return s(0) <= s(1);
    case Opcode::LeF:
      return toDouble(s(0)) <= toDouble(s(1));
    case Opcode::Select:
      return s(0) ? s(1) : s(2);
    }
    return 0;
  }

  void computeAll() const {
    for (size_t id = 0, end = function.instructions.size(); id < end; ++id)
      values[id] = compute(id);
  }
};
} // namespace

Values actrt::evaluate(const Function &function,
                       const std::vector<Argument> &arguments,
                       const std::vector<Tensor> &results) {
  Values values(function.instructions.size());
  Frame{function, arguments, results, values.data()}.computeAll();
  return values;
}

/// Returns whether the result keeps so little of an address or a scalar, such
/// as its alignment or its sign, that it seldom changes with it.
static bool isSummary(Opcode opcode) {
  return opcode == Opcode::And || opcode == Opcode::Eq ||
         opcode == Opcode::Ne || opcode == Opcode::LtS ||
         opcode == Opcode::LeS || opcode == Opcode::LeF;
}

IncrementalEvaluator::IncrementalEvaluator(const Function &function)
    : function(function) {
  std::vector<bool> varies(function.instructions.size());
  for (ValueId id = 0; id < varies.size(); ++id) {
    auto [opcode, operands] = function.instructions[id];
    if (opcode == Opcode::Extent || opcode == Opcode::Stride)
      layout.push_back(id);
    else if (opcode == Opcode::Address || opcode == Opcode::Scalar)
      varies[id] = true;
    else if (opcode != Opcode::Constant)
      varies[id] = varies[operands[0]] || varies[operands[1]] ||
                   (opcode == Opcode::Select && varies[operands[2]]);
    if (varies[id] && isSummary(opcode)) {
      varies[id] = false;
      layout.push_back(id);
    }
    if (varies[id])
      varying.push_back(id);
  }
}

void IncrementalEvaluator::update(const std::vector<Argument> &arguments,
                                  const std::vector<Tensor> &results,
                                  Values &values) const {
  bool isFirst = values.empty();
  values.resize(function.instructions.size());
  Frame frame{function, arguments, results, values.data()};
  if (isFirst)
    return frame.computeAll();
  for (ValueId id : varying)
    values[id] = frame.compute(id);
  for (ValueId id : layout)
    if (static_cast<int64_t>(frame.compute(id)) != values[id])
      return frame.computeAll();
}

Status actrt::runChecks(const Function &function, const Values &values) {
  for (const Check &check : function.checks) {
    if (values[check.comparison])
      continue;

    const Instruction &comparison = function.instructions[check.comparison];
    std::vector<std::string> shown;
    for (int64_t id : {comparison.operands[0], comparison.operands[1]}) {
      if (comparison.opcode != Opcode::LeF) {
        shown.push_back(std::to_string(values[id]));
      } else if (function.instructions[id].opcode != Opcode::Constant) {
        char text[32];
        std::snprintf(text, sizeof(text), "%g", toDouble(values[id]));
        shown.emplace_back(text);
      }
    }
    if (shown.empty())
      return Error{check.message};
    if (shown.size() == 1)
      return Error{check.message + ": got " + shown[0]};
    return Error{check.message + ": " + shown[0] + " versus " + shown[1]};
  }
  return {};
}
