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

#include "Compilation.h"
#include "HostKernels.h"
#include "ManifestReader.h"
#include "Ptx.h"
#include "Yardsticks.h"

using namespace mlir;
using namespace mlir::act;

/// Runs the pipeline that `build` fills, and reads the manifest off the result.
static FailureOr<actrt::Manifest>
lower(Compilation &compilation, function_ref<void(OpPassManager &)> build) {
  if (failed(compilation.run(compilation.getModule(), build)))
    return failure();
  return readManifest(compilation.getModule());
}

actrt::Result<actrt::Artifact>
act::compileToArtifact(const CompileRequest &request) {
  auto created = Compilation::create(request);
  if (!created.ok())
    return created.error();
  Compilation &compilation = **created;

  actrt::Artifact artifact;
  artifact.chip = compilation.getOptions().chip;
  artifact.options = request.options;
  llvm::raw_string_ostream(artifact.source) << compilation.getModule();
  FailureOr<actrt::Manifest> manifest =
      lower(compilation, [&](OpPassManager &pm) {
        buildToNvvmPipeline(pm, compilation.getOptions());
      });
  if (failed(manifest))
    return compilation.takeError();
  FailureOr<std::string> ptx = translateToPtx(
      cast<gpu::GPUModuleOp>(compilation.getModule().getBody()->back()));
  if (failed(ptx))
    return compilation.takeError();
  artifact.manifest = std::move(*manifest);
  artifact.ptx = std::move(*ptx);
  return artifact;
}

static actrt::Result<actrt::Program> compileLoops(const CompileRequest &request,
                                                  actrt::Device &device,
                                                  CpuMath math) {
  auto compilation = Compilation::create(request);
  if (!compilation.ok())
    return compilation.error();
  if (math == CpuMath::Library)
    widenToF64((*compilation)->getModule());
  FailureOr<actrt::Manifest> manifest =
      lower(**compilation,
            [&](OpPassManager &pm) { buildToCpuKernelsPipeline(pm, math); });
  if (failed(manifest))
    return (*compilation)->takeError();
  return actrt::Program::create(std::move(*manifest),
                                createCpuKernels(std::move(*compilation), math),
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
  FailureOr<actrt::Manifest> manifest =
      lower(compilation, [&](OpPassManager &pm) {
        buildToGpuPipeline(pm, compilation.getOptions());
      });
  if (failed(manifest) ||
      failed(compilation.run(compilation.getModule(), buildEmulationPipeline)))
    return compilation.takeError();
  return actrt::Program::create(
      std::move(*manifest), createEmulatedKernels(std::move(*created)), device);
}
