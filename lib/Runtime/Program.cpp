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

using namespace actrt;

Result<Program> Program::create(Manifest manifest,
                                std::unique_ptr<Kernels> kernels,
                                Device &device) {
  if (Status status = verify(manifest); !status.ok())
    return status.error();

  Program program;
  for (const Function &function : manifest.functions) {
    std::vector<Allocation> &copies = program.constants.emplace_back();
    for (const ConstantBuffer &constant : function.constants) {
      Result<Allocation> copy = device.allocate(constant.bytes.size());
      if (!copy.ok())
        return copy.error();
      if (Status status = device.upload(copy->get(), constant.bytes.data(),
                                        constant.bytes.size());
          !status.ok())
        return status.error();
      copies.push_back(std::move(*copy));
    }
  }
  program.manifest = std::move(manifest);
  program.kernels = std::move(kernels);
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

Result<Requirements>
Program::getRequirements(const Function &function,
                         const std::vector<Argument> &arguments) {
  return planRequirements(function, arguments);
}

/// Makes every check, for a program's `manifest` and `constants`.
static Result<Plan>
prepare(const Manifest &manifest,
        const std::vector<std::vector<Allocation>> &constants,
        const Function &function, const Call &call) {
  size_t index = 0;
  while (index < constants.size() && &manifest.functions[index] != &function)
    ++index;
  if (index == constants.size())
    return Error{"'" + function.name + "' is a function of another program"};

  Result<Plan> plan = planCall(function, call, constants[index]);
  if (plan.ok())
    if (Status status = checkAliasing(function, call, *plan); !status.ok())
      return status.error();
  return plan;
}

Result<std::vector<const Launch *>> Program::explain(const Function &function,
                                                     const Call &call) const {
  Result<Plan> plan = prepare(manifest, constants, function, call);
  if (!plan.ok())
    return plan.error();
  return std::move(plan->launches);
}

/// Every parameter of a kernel is already in the plan, so none is copied.
static void collectParameters(const Launch &launch, Plan &plan,
                              std::vector<void *> &parameters) {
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
  Result<Plan> plan = prepare(manifest, constants, function, call);
  if (!plan.ok())
    return plan.error();

  // Room for seven views of rank 3, so that the list seldom grows.
  constexpr size_t kUsualNumParameters = 64;
  std::vector<void *> parameters;
  parameters.reserve(kUsualNumParameters);
  for (const Launch *launch : plan->launches) {
    parameters.clear();
    collectParameters(*launch, *plan, parameters);
    if (Status status = kernels->launch(*launch, plan->values[launch->gridSize],
                                        parameters.data(), stream);
        !status.ok())
      return status;
  }
  return {};
}
