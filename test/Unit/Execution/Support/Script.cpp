//===- Script.cpp ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Writes a function op by op.
//
//===----------------------------------------------------------------------===//

#include "Script.h"

using namespace actrt;
using namespace actrt::test;
using std::string;

string Script::addArgument(Parameter type) {
  arguments.push_back("%v" + std::to_string(types.size()));
  types[arguments.back()] = std::move(type);
  return arguments.back();
}

Names Script::addStep(const Names &operands, const string &text,
                      const std::vector<Parameter> &resultTypes) {
  Names results;
  for (const Parameter &type : resultTypes) {
    results.push_back("%v" + std::to_string(types.size()));
    types[results.back()] = type;
  }
  steps.push_back({operands, results, join(results) + " = " + text + "\n"});
  return results;
}

string Script::addConstant(const string &literal) {
  return addStep({}, "arith.constant " + literal + " : f32", {scalar(kF32)})[0];
}

string Script::listTypes(const Names &names) const {
  Names list;
  for (const string &name : names)
    list.push_back(toString(getType(name)));
  return join(list);
}

Names Script::apply(const string &op, const Names &operands,
                    const string &clauses,
                    const std::vector<Parameter> &resultTypes) {
  Names list;
  for (const Parameter &type : resultTypes)
    list.push_back(toString(type));
  return addStep(operands,
                 op + " " + join(operands) + " " + clauses + " : (" +
                     listTypes(operands) + ") -> (" + join(list) + ")",
                 resultTypes);
}

string Script::map(const string &op, const Names &operands,
                   const string &clauses) {
  return apply(op, operands, clauses, {getType(operands[0])})[0];
}

string Script::compute(const string &op, const Names &operands) {
  return addStep(operands,
                 op + " " + join(operands) + " : " + listTypes({operands[0]}),
                 {getType(operands[0])})[0];
}

string Script::add(const string &lhs, const string &rhs) {
  return compute("arith.addf", {lhs, rhs});
}

string Script::multiply(const string &lhs, const string &rhs) {
  Names loops;
  Names indices;
  for (int64_t extent : getType(rhs).shape) {
    loops.push_back("d" + std::to_string(loops.size()));
    indices.push_back(extent == 1 ? "0" : loops.back());
  }
  auto getMap = [&](const Names &results) {
    return "affine_map<(" + join(loops) + ") -> (" + join(results) + ")>";
  };
  string text = "linalg.generic {indexing_maps = [" +
                join({getMap(loops), getMap(indices), getMap(loops)}) +
                "], iterator_types = [" +
                join(Names(loops.size(), "\"parallel\"")) + "]} ins(" + lhs +
                ", " + rhs + " : " + listTypes({lhs, rhs}) + ") outs(" + lhs +
                " : " + listTypes({lhs}) + R"() {
^bb0(%lhs: T, %rhs: T, %out: T):
  %product = arith.mulf %lhs, %rhs : T
  linalg.yield %product : T
} -> )" + listTypes({lhs});
  return addStep({lhs, rhs}, replaceAll(text, "T", getName(getType(lhs).type)),
                 {getType(lhs)})[0];
}

string Script::keepLiveRows(const string &y, const string &counts) {
  Names operands = {y, counts};
  return addStep(
      operands, "act.live_rows " + join(operands) + " : " + listTypes(operands),
      {getType(y)})[0];
}

string Script::getSource(const Step &step) const {
  Names parameters;
  for (const string &name : step.operands)
    parameters.push_back(name + ": " + listTypes({name}));
  return "func.func @f(" + join(parameters) + ") -> (" +
         listTypes(step.results) + ") {\n" + step.text + "return " +
         join(step.results) + " : " + listTypes(step.results) + "\n}\n";
}

string Script::getSource(const Names &results) const {
  Step whole = {arguments, results, ""};
  for (const Step &step : steps)
    whole.text += step.text;
  return getSource(whole);
}

string test::addPackedGate(Script &script, const string &packed,
                           bool isClamped) {
  Parameter part = script.getType(packed);
  if (part.shape.back() != kAny)
    part.shape.back() /= 2;
  Names operands = script.apply(
      "act.split", {packed},
      isClamped ? "layout(interleaved)" : "layout(halves)", {part, part});
  if (!isClamped)
    return script.map("act.silu_mul", operands);
  for (const char *value : {"7.0", "1.702", "1.0"})
    operands.push_back(script.addConstant(value));
  return script.map("act.silu_mul_clamp", operands);
}
