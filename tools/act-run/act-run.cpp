//===- act-run.cpp --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Runs a function of a module on data from the command line.
//
//===----------------------------------------------------------------------===//

#include "Bench.h"
#include "Check.h"
#include "Common/Mains.h"
#include "Common/OutputFiles.h"
#include "Npy.h"
#include "Operands.h"
#include "Tune.h"

using namespace mlir::act;
using namespace mlir::act::tool;
namespace cl = llvm::cl;

namespace {
/// Not globals, because the Python package holds all tools in one binary.
struct Flags {
  cl::OptionCategory category{"act-run options"};

  cl::opt<std::string> modulePath{cl::Positional, cl::Required,
                                  cl::desc("<FILE.mlir | FILE.act | ->"),
                                  cl::cat(category)};

  cl::opt<std::string> entry{
      "entry", cl::value_desc("name"),
      cl::desc("The function to run, if the module has several"),
      cl::cat(category)};

  cl::opt<DeviceKind> deviceKind{
      "device", cl::desc("Where to run"), cl::init(DeviceKind::Auto),
      cl::values(clEnumValN(DeviceKind::Auto, "auto",
                            "cuda if a GPU answers, otherwise cpu (default)"),
                 clEnumValN(DeviceKind::Cpu, "cpu", "Vectorised loops"),
                 clEnumValN(DeviceKind::Emulated, "emulated",
                            "The GPU kernels, thread by thread on the CPU"),
                 clEnumValN(DeviceKind::Cuda, "cuda", "An NVIDIA GPU")),
      cl::cat(category)};

  cl::opt<std::string> options{
      "options", cl::value_desc("options"),
      cl::desc("Pipeline options, such as \"block-size=256 unroll=2\""),
      cl::cat(category)};

  cl::list<std::string> inputValues{
      "input", cl::value_desc("value"),
      cl::desc(
          "One for each argument: FILE.npy, a number or random:8192x14336"),
      cl::cat(category)};

  cl::list<std::string> outputPaths{
      "output", cl::value_desc("FILE.npy"),
      cl::desc("One for each result; - is standard output"), cl::cat(category)};
  cl::alias outputAlias{"o", cl::aliasopt(outputPaths),
                        cl::desc("Short for --output"), cl::cat(category)};

  cl::list<std::string> inPlace{
      "in-place", cl::value_desc("RESULT:ARGUMENT"),
      cl::desc("Write a result over an argument, or over its first half"),
      cl::cat(category)};

  cl::opt<bool> shouldCheck{
      "check", cl::desc("Print the largest error against f64, in ULP"),
      cl::cat(category)};

  cl::opt<bool> shouldBench{
      "bench", cl::desc("Print the time, beside a copy of the same bytes"),
      cl::cat(category)};

  cl::opt<bool> shouldTune{"tune",
                           cl::desc("Search for the fastest tiling options"),
                           cl::cat(category)};

  cl::opt<bool> remarks{
      "remarks", cl::desc("Say what the compiler chose, and which kernels ran"),
      cl::cat(category)};
};

/// What one call gave.
struct Outcome {
  std::vector<Array> results;
  Traffic traffic;
};
} // namespace

static Result<Executable> load(const Flags &flags, const Target &target,
                               Module module) {
  if (flags.remarks)
    module.request.onRemark = printRemark;
  llvm::StringRef name = flags.entry;
  name.consume_front("@");
  return target.load(module, name);
}

static Status addOutputs(const Flags &flags, const actrt::Function &function,
                         OutputFiles &files) {
  if (!flags.outputPaths.empty() &&
      flags.outputPaths.size() != function.results.size())
    return makeError("@" + function.name + " has " +
                     countOf(function.results.size(), "result") + ", but got " +
                     countOf(flags.outputPaths.size(), "output") +
                     "; give one --output for each, or none");
  for (const std::string &path : flags.outputPaths)
    if (Status status = files.add(path); !status.ok())
      return status;
  return {};
}

static Result<Outcome> callOnce(const Flags &flags, const Target &target,
                                const Executable &executable,
                                const Inputs &inputs) {
  Result<Operands> operands =
      Operands::create(target.getDevice(), executable.getFunction(), inputs);
  if (!operands.ok())
    return operands.error();
  const actrt::Call &call = operands->getCall();

  Result<std::vector<const actrt::Launch *>> launches =
      executable.explain(call);
  if (!launches.ok())
    return launches.error();
  if (flags.remarks)
    for (const actrt::Launch *launch : *launches)
      printRemark("launch " + launch->kernel + ": " + launch->description);

  if (Status status = executable.launch(call); !status.ok())
    return status.error();
  Result<std::vector<Array>> results = operands->downloadResults();
  if (!results.ok())
    return results.error();
  return Outcome{std::move(*results),
                 countTraffic(executable.getFunction(), call, *launches)};
}

/// Prints the summary, and what `--check`, `--bench` and `--tune` ask for.
static Status report(const Flags &flags, const Target &target,
                     const CompileRequest &request,
                     const Executable &executable, const Inputs &inputs,
                     const Outcome &outcome) {
  llvm::raw_ostream &os =
      llvm::is_contained(flags.outputPaths, "-") ? llvm::errs() : llvm::outs();
  // Reports and progress should reach a terminal or a log in order.
  os.SetUnbuffered();

  if (flags.outputPaths.empty()) {
    for (auto [index, result] : llvm::enumerate(outcome.results)) {
      os << "result " << index << ": ";
      printSummary(result, os);
    }
  }

  Status status;
  if (flags.shouldCheck)
    status = check(request, executable.getFunction().name, inputs,
                   outcome.results, os);
  if (status.ok() && (flags.shouldBench || flags.shouldTune) &&
      outcome.traffic.bytes == 0) {
    os << "nothing to time: the call moves no data\n";
    return {};
  }
  if (status.ok() && flags.shouldBench)
    status = bench(target, executable, inputs, outcome.traffic, os);
  if (status.ok() && flags.shouldTune)
    status = tune(target, request, executable, inputs, outcome.traffic, os);
  return status;
}

static Status run(const Flags &flags) {
  Result<Module> module = readModule(flags.modulePath, flags.options);
  if (!module.ok())
    return module.error();
  Result<Target> target = Target::open(flags.deviceKind);
  if (!target.ok())
    return target.error();
  Result<Executable> executable = load(flags, *target, *module);
  if (!executable.ok())
    return executable.error();

  const actrt::Function &function = executable->getFunction();
  OutputFiles files;
  if (Status status = addOutputs(flags, function, files); !status.ok())
    return status;
  Result<Inputs> inputs =
      readInputs(function, flags.inputValues, flags.inPlace);
  if (!inputs.ok())
    return inputs.error();

  Result<Outcome> outcome = callOnce(flags, *target, *executable, *inputs);
  if (!outcome.ok())
    return outcome.error();
  Status status =
      report(flags, *target, module->request, *executable, *inputs, *outcome);
  if (!status.ok())
    return status;
  return files.write([&](size_t index, llvm::raw_ostream &os) {
    writeNpy(outcome->results[index], os);
  });
}

int tool::runMain(int argc, char **argv) {
  Flags flags;
  return toolMain(argc, argv, flags.category,
                  "Runs, checks, times and tunes activation functions\n",
                  [&] { return run(flags); });
}
