//===- Program.cpp --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The launcher: checks a call against the manifest and starts its kernels.
//
//===----------------------------------------------------------------------===//

#include "act/Runtime/Program.h"

#include "Aliasing.h"
#include "Plan.h"
#include "act/Runtime/Spare.h"

using namespace actrt;

/// What the calls of one function share.
struct Program::FunctionState {
  explicit FunctionState(const Function &function)
      : function(function), evaluator(function) {}

  /// Makes every check.
  Status check(const Call &call, Plan &plan) const {
    if (Status status = planCall(function, call, evaluator, constants, plan);
        !status.ok())
      return status;
    return checkAliasing(function, call, plan);
  }

  const Function &function;
  IncrementalEvaluator evaluator;
  /// The device's copies of the function's constants.
  std::vector<Allocation> constants;
  Spare<Plan> lastPlan;
};

Program::Program() = default;
Program::Program(Program &&) noexcept = default;
Program &Program::operator=(Program &&) noexcept = default;
Program::~Program() = default;

Result<Program> Program::create(Manifest manifest,
                                std::unique_ptr<Kernels> kernels,
                                Device &device) {
  if (Status status = verify(manifest); !status.ok())
    return status.error();

  Program program;
  program.manifest = std::move(manifest);
  program.kernels = std::move(kernels);
  for (const Function &function : program.manifest.functions) {
    auto state = std::make_unique<FunctionState>(function);
    for (const ConstantBuffer &constant : function.constants) {
      Result<Allocation> copy = device.createConstant(constant.bytes);
      if (!copy.ok())
        return copy.error();
      state->constants.push_back(std::move(*copy));
    }
    program.states.push_back(std::move(state));
  }
  return program;
}

Result<const Function *> Program::lookup(std::string_view name) const {
  const std::vector<Function> &functions = manifest.functions;
  for (const Function &function : functions)
    if (name.empty() ? functions.size() == 1 : function.name == name)
      return &function;

  if (functions.empty())
    return Error{"the module has no public function"};
  std::string names;
  for (const Function &function : functions)
    names += (names.empty() ? "'" : ", '") + function.name + "'";
  if (name.empty())
    return Error{"the module has several functions; name one of " + names};
  return Error{"the module has no function '" + std::string(name) +
               "'; it has " + names};
}

Status Program::checkTypes(const Function &function,
                           const std::vector<Argument> &arguments,
                           const std::vector<Tensor> *results) {
  return checkOperandTypes(function, arguments, results);
}

Result<Requirements>
Program::getRequirements(const Function &function,
                         const std::vector<Argument> &arguments) {
  return planRequirements(function, arguments);
}

Result<Program::FunctionState *>
Program::getState(const Function &function) const {
  for (const std::unique_ptr<FunctionState> &state : states)
    if (&state->function == &function)
      return state.get();
  return Error{"'" + function.name + "' is a function of another program"};
}

Result<std::vector<const Launch *>> Program::explain(const Function &function,
                                                     const Call &call) const {
  Result<FunctionState *> state = getState(function);
  if (!state.ok())
    return state.error();
  Plan plan;
  if (Status status = (*state)->check(call, plan); !status.ok())
    return status.error();
  return std::move(plan.launches);
}

/// Every parameter of a kernel is already in the plan, so none is copied.
static void collectParameters(const Launch &launch, Plan &plan) {
  std::vector<void *> &parameters = plan.parameters;
  parameters.clear();
  for (const KernelOperand &operand : launch.operands) {
    switch (operand.kind) {
    case KernelOperand::Kind::Integer:
      parameters.push_back(&plan.values[operand.id]);
      break;
    case KernelOperand::Kind::Scalar:
      parameters.push_back(&plan.buffers[operand.id]);
      break;
    case KernelOperand::Kind::View:
      parameters.push_back(&plan.buffers[operand.view.buffer]);
      parameters.push_back(&plan.buffers[operand.view.buffer]);
      parameters.push_back(&plan.values[operand.view.offset]);
      for (ValueId extent : operand.view.extents)
        parameters.push_back(&plan.values[extent]);
      for (ValueId stride : operand.view.strides)
        parameters.push_back(&plan.values[stride]);
      break;
    }
  }
}

Status Program::launch(const Function &function, const Call &call,
                       Stream stream) const {
  Result<FunctionState *> state = getState(function);
  if (!state.ok())
    return state.error();
  Spare<Plan>::Loan plan = (*state)->lastPlan.borrow();
  if (Status status = (*state)->check(call, *plan); !status.ok())
    return status;
  if (Status status = kernels->prepare(function, plan->launches); !status.ok())
    return status;

  for (const Launch *launch : plan->launches) {
    collectParameters(*launch, *plan);
    if (Status status = kernels->launch(*launch, getGrid(*launch, *plan),
                                        plan->parameters.data(), stream);
        !status.ok())
      return status;
  }
  return {};
}
