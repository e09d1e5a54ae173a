//===- Verifier.cpp -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Checks that a manifest is consistent with itself.
//
//===----------------------------------------------------------------------===//

#include "Format.h"
#include "act/Artifact/Manifest.h"

#include <algorithm>
#include <set>

using namespace actrt;
using std::to_string;

namespace {

/// Every method returns false on the first fault, and the callers add where.
class Verifier {
public:
  explicit Verifier(const Function &function) : function(function) {}

  bool run() {
    if (function.resultExtents.size() != function.results.size())
      return fail("it has " + to_string(function.results.size()) +
                  " results but extents for " +
                  to_string(function.resultExtents.size()));
    return each("argument", function.arguments) &&
           each("result", function.results) && checkResults() &&
           each("instruction", function.instructions) &&
           each("temporary", function.temporaries) &&
           each("constant", function.constants) &&
           each("check", function.checks) && each("launch", function.launches);
  }

  const std::string &getProblem() const { return problem; }

private:
  bool fail(std::string message) {
    problem = std::move(message);
    return false;
  }

  bool within(const std::string &noun, size_t index) {
    return fail(noun + " " + to_string(index) + ": " + problem);
  }

  template <typename T>
  bool each(const char *noun, const std::vector<T> &elements) {
    for (size_t i = 0; i < elements.size(); ++i)
      if (!check(elements[i]))
        return within(noun, i);
    return true;
  }

  bool inRange(const std::string &noun, int64_t number, size_t count) {
    return static_cast<uint64_t>(number) < count ||
           fail("it uses " + noun + " " + to_string(number) +
                ", but there are only " + to_string(count));
  }

  bool checkValue(ValueId id) {
    return inRange("value", id, function.instructions.size());
  }

  bool checkValues(const std::vector<ValueId> &ids) {
    return std::all_of(ids.begin(), ids.end(),
                       [&](ValueId id) { return checkValue(id); });
  }

  size_t getNumParameters() const {
    return function.arguments.size() + function.results.size();
  }

  const Parameter &getParameter(size_t buffer) const {
    size_t numArguments = function.arguments.size();
    return buffer < numArguments ? function.arguments[buffer]
                                 : function.results[buffer - numArguments];
  }

  bool checkTensor(int64_t buffer) {
    return inRange("argument or result", buffer, getNumParameters()) &&
           (!getParameter(buffer).isScalar ||
            fail("it uses the scalar argument " + to_string(buffer) +
                 " as a tensor"));
  }

  bool checkScalar(int64_t argument) {
    return inRange("argument", argument, function.arguments.size()) &&
           (function.arguments[argument].isScalar ||
            fail("it uses the tensor argument " + to_string(argument) +
                 " as a scalar"));
  }

  bool check(const Parameter &parameter) {
    if (parameter.isScalar && !parameter.shape.empty())
      return fail("it is a scalar but has a shape");
    for (int64_t extent : parameter.shape)
      if (extent < 0 && extent != Parameter::kDynamic)
        return fail("it has the extent " + to_string(extent));
    return true;
  }

  bool checkResults() {
    for (size_t i = 0; i < function.results.size(); ++i)
      if (!checkResult(function.results[i], function.resultExtents[i]))
        return within("result", i);
    return true;
  }

  bool checkResult(const Parameter &result,
                   const std::vector<ValueId> &extents) {
    if (result.isScalar)
      return fail("it is marked as a scalar");
    if (extents.size() != result.shape.size())
      return fail("it has rank " + to_string(result.shape.size()) + " but " +
                  to_string(extents.size()) + " extents");
    return checkValues(extents);
  }

  bool check(const Instruction &instruction) {
    const std::array<int64_t, 3> &operands = instruction.operands;
    switch (instruction.opcode) {
    case Opcode::Constant:
      return true;
    case Opcode::Extent:
    case Opcode::Stride:
      return checkTensor(operands[0]) &&
             inRange("dimension", operands[1],
                     getParameter(operands[0]).shape.size());
    case Opcode::Address:
      return checkTensor(operands[0]);
    case Opcode::Scalar:
      return checkScalar(operands[0]);
    default:
      break;
    }
    size_t position = &instruction - function.instructions.data();
    for (unsigned i = 0; i < format::getNumOperands(instruction.opcode); ++i)
      if (static_cast<uint64_t>(operands[i]) >= position)
        return fail("its operand " + to_string(operands[i]) +
                    " is not an earlier value");
    return true;
  }

  bool check(const Temporary &temporary) {
    return checkValue(temporary.numElements);
  }

  bool check(const ConstantBuffer &constant) {
    return constant.bytes.size() % getByteWidth(constant.type) == 0 ||
           fail("its " + to_string(constant.bytes.size()) +
                " bytes are not a whole number of " + getName(constant.type) +
                " elements");
  }

  bool check(const Check &requirement) {
    if (!checkValue(requirement.comparison))
      return false;
    Opcode opcode = function.instructions[requirement.comparison].opcode;
    return opcode == Opcode::Eq || opcode == Opcode::Ne ||
           opcode == Opcode::LtS || opcode == Opcode::LeS ||
           opcode == Opcode::LeF ||
           fail("value " + to_string(requirement.comparison) + " is '" +
                format::getMnemonic(opcode) + "', not a comparison");
  }

  bool check(const View &view) {
    size_t firstConstant = getNumParameters() + function.temporaries.size();
    if (!inRange("buffer", view.buffer,
                 firstConstant + function.constants.size()))
      return false;
    bool isArgument = view.buffer < function.arguments.size();
    if (isArgument && !checkTensor(view.buffer))
      return false;
    if (view.isWritten && (isArgument || view.buffer >= firstConstant))
      return fail("it writes buffer " + to_string(view.buffer) +
                  ", which is neither a result nor a temporary");
    if (view.extents.size() != view.strides.size())
      return fail("it has " + to_string(view.extents.size()) + " extents but " +
                  to_string(view.strides.size()) + " strides");
    return checkValue(view.offset) && checkValues(view.extents) &&
           checkValues(view.strides);
  }

  bool check(const KernelOperand &operand) {
    if (operand.kind == KernelOperand::Kind::Integer)
      return checkValue(operand.id);
    if (operand.kind == KernelOperand::Kind::Scalar)
      return checkScalar(operand.id);
    return check(operand.view);
  }

  bool check(const Launch &launch) {
    if (launch.kernel.empty())
      return fail("it names no kernel");
    if (launch.blockSize < 1 || launch.blockSize > kMaxBlockSize)
      return fail("its block size is " + to_string(launch.blockSize) +
                  ", not 1 to " + to_string(kMaxBlockSize));
    for (std::optional<ValueId> value :
         {launch.dynamicBlockSize, launch.sharedBytes, launch.clusterSize})
      if (value && !checkValue(*value))
        return false;
    return checkValue(launch.condition) && checkValue(launch.gridSize) &&
           each("operand", launch.operands);
  }

  const Function &function;
  std::string problem;
};

} // namespace

Status actrt::verify(const Manifest &manifest) {
  std::set<std::string_view> names;
  for (const Function &function : manifest.functions) {
    if (!names.insert(function.name).second)
      return Error{"the manifest has two functions named '" + function.name +
                   "'"};
    Verifier verifier(function);
    if (!verifier.run())
      return Error{"the manifest of '" + function.name +
                   "' is inconsistent: " + verifier.getProblem()};
  }
  return {};
}
