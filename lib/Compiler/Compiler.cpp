//===- Compiler.cpp -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The way through the compiler for each device.
//
//===----------------------------------------------------------------------===//

#include "act/Compiler/Compiler.h"

#include "Background.h"
#include "Compilation.h"
#include "HostKernels.h"
#include "HostObject.h"
#include "LazyKernels.h"
#include "Ptx.h"
#include "Yardsticks.h"
#include "act/Codegen/Sharing.h"
#include "act/Dialect/Act/IR/ActOps.h"
#include "act/Dialect/Act/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::act;

actrt::Result<actrt::Artifact>
act::compileToArtifact(const CompileRequest &request) {
  CompilingScope scope;
  auto created = Compilation::create(request);
  if (!created.ok())
    return created.error();
  Compilation &compilation = **created;

  actrt::Artifact artifact;
  artifact.chip = compilation.getOptions().chip;
  artifact.options = request.options;
  llvm::raw_string_ostream(artifact.source) << compilation.getModule();
  auto manifest = compilation.lower([&](OpPassManager &pm) {
    buildToNvvmPipeline(pm, compilation.getOptions());
  });
  if (!manifest.ok())
    return manifest.error();
  FailureOr<NvptxModule> kernels = translateToNvptx(
      cast<gpu::GPUModuleOp>(compilation.getModule().getBody()->back()));
  if (failed(kernels))
    return compilation.takeError();
  actrt::Result<std::string> ptx = compileToPtx(std::move(*kernels));
  if (!ptx.ok())
    return ptx.error();
  artifact.manifest = std::move(*manifest);
  artifact.ptx = std::move(*ptx);
  return artifact;
}

/// Returns a program whose kernels are compiled when a call first needs them.
static actrt::Result<actrt::Program> createHostProgram(actrt::Manifest manifest,
                                                       KernelSteps steps,
                                                       actrt::Device &device) {
  auto kernels =
      createLazyKernels(manifest, OtherVariants::OnDemand, std::move(steps));
  return actrt::Program::create(std::move(manifest), std::move(kernels),
                                device);
}

static actrt::Result<actrt::Program> compileLoops(const CompileRequest &request,
                                                  actrt::Device &device,
                                                  CpuMath math) {
  auto compilation = Compilation::create(request);
  if (!compilation.ok())
    return compilation.error();
  if (math == CpuMath::Library)
    widenToF64((*compilation)->getModule());
  auto manifest = (*compilation)->lower([&](OpPassManager &pm) {
    buildToCpuKernelsPipeline(pm, math, getHostRegisterBytes());
  });
  if (!manifest.ok())
    return manifest.error();
  auto compile = [lowered = std::shared_ptr(std::move(*compilation)),
                  math](const std::string &kernel) {
    return compileToObject(*lowered, kernel, math);
  };
  return createHostProgram(std::move(*manifest), {compile, loadCpuKernel},
                           device);
}

actrt::Result<actrt::Program> act::compileForCpu(const CompileRequest &request,
                                                 actrt::Device &device) {
  return compileLoops(request, device, CpuMath::Approximate);
}

actrt::Result<actrt::Program>
act::compileReference(const CompileRequest &request, actrt::Device &device) {
  return compileLoops(request, device, CpuMath::Library);
}

actrt::Result<actrt::Program>
act::compileForEmulator(const CompileRequest &request, actrt::Device &device) {
  auto created = Compilation::create(request);
  if (!created.ok())
    return created.error();
  Compilation &compilation = **created;
  auto manifest = compilation.lower([&](OpPassManager &pm) {
    buildToGpuHostCodePipeline(pm, compilation.getOptions());
  });
  if (!manifest.ok())
    return manifest.error();
  auto compile = [lowered = std::shared_ptr(std::move(*created))](
                     const std::string &kernel) {
    return compileForEmulation(*lowered, kernel);
  };
  return createHostProgram(std::move(*manifest), {compile, loadEmulatedKernel},
                           device);
}

actrt::Result<std::string> act::generateVjp(const CompileRequest &request,
                                            const std::vector<int64_t> &wrt) {
  CompilingScope scope;
  auto created = Compilation::open(request);
  if (!created.ok())
    return created.error();
  Compilation &compilation = **created;
  if (failed(compilation.run(compilation.getModule(), [&](OpPassManager &pm) {
        pm.addPass(
            createGenerateVjpPass({request.entry, llvm::to_vector(wrt)}));
      })))
    return compilation.takeError();
  std::string text;
  llvm::raw_string_ostream(text) << compilation.getModule() << '\n';
  return text;
}

/// Returns what `inspect` finds in the request's entry, once that is kernels.
/// `prepare` may change the module first.
template <typename T>
static actrt::Result<T>
inspectKernels(const CompileRequest &request,
               function_ref<T(func::FuncOp)> inspect,
               function_ref<void(ModuleOp)> prepare = {}) {
  CompilingScope scope;
  auto created = Compilation::create(request);
  if (!created.ok())
    return created.error();
  Compilation &compilation = **created;
  ModuleOp module = compilation.getModule();
  if (prepare)
    prepare(module);
  if (failed(compilation.run(module, [](OpPassManager &pm) {
        buildToKernelsPipeline(pm, CpuMath::Approximate);
      })))
    return compilation.takeError();
  auto function = module.lookupSymbol<func::FuncOp>(request.entry);
  if (!function || function.isExternal())
    return actrt::Error{"the entry must name a public function of " +
                        request.name};
  return inspect(function);
}

static std::vector<Sharing> tabulateSharing(func::FuncOp function) {
  ArrayRef<BlockArgument> parameters = function.getArguments();
  ArrayRef<BlockArgument> arguments =
      parameters.take_until([&](BlockArgument parameter) {
        return function.getArgAttr(parameter.getArgNumber(),
                                   ActDialect::ResultAttrHelper::getNameStr());
      });
  std::vector<Sharing> table;
  for (BlockArgument result : parameters.drop_front(arguments.size()))
    for (BlockArgument argument : arguments)
      table.push_back({isCopyOf(result, argument),
                       mayOverwrite(result, argument), isUnread(argument)});
  return table;
}

/// No kernel reads what only a surrogate needs, but a derivative of the
/// function depends on it. So nothing may stand in for that.
static void readSurrogates(ModuleOp module) {
  module.walk([](SurrogateOp op) {
    IRRewriter(op).replaceOpWithNewOp<arith::AddFOp>(op, op.getValue(),
                                                     op.getSurrogate());
  });
}

actrt::Result<std::vector<Sharing>>
act::findSharing(const CompileRequest &request) {
  return inspectKernels<std::vector<Sharing>>(request, tabulateSharing,
                                              readSurrogates);
}

actrt::Result<size_t> act::countKernels(const CompileRequest &request) {
  return inspectKernels<size_t>(request, [](func::FuncOp function) {
    return llvm::range_size(function.getOps<KernelOp>());
  });
}

std::vector<std::string> act::listRowOps() {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<ActDialect>();
  std::vector<std::string> names;
  for (RegisteredOperationName op : context.getRegisteredOperations())
    if (op.hasTrait<OnRows>())
      names.push_back(op.getStringRef().str());
  return names;
}
