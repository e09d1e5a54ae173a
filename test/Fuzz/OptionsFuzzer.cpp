//===- OptionsFuzzer.cpp --------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Fuzzes the merging, parsing and checking of `--options`. An input's first
// line stands for an artifact's options, and the rest for the command line's.
//
//===----------------------------------------------------------------------===//

#include "Common/Options.h"
#include "Require.h"
#include "act/Pipelines/Pipelines.h"

using namespace mlir;
using namespace mlir::act;

static bool isAutoOrWithin(StringRef value, int64_t least, int64_t most) {
  int64_t number = 0;
  return value == "auto" ||
         (!value.getAsInteger(10, number) && number >= least && number <= most);
}

/// Returns whether `text` is accepted. If not, there must be a reason.
static bool parse(StringRef text, NvvmPipelineOptions &options) {
  static MLIRContext context(MLIRContext::Threading::DISABLED);
  std::string message;
  ScopedDiagnosticHandler handler(
      &context, [&](Diagnostic &diagnostic) { message += diagnostic.str(); });
  bool isAccepted = succeeded(parseOptions(text, options, &context));
  REQUIRE(isAccepted == message.empty());
  if (!isAccepted)
    return false;
  REQUIRE(isAutoOrWithin(options.blockSize, 32, 1024));
  REQUIRE(isAutoOrWithin(options.vectorBytes, 2, 16));
  REQUIRE(isAutoOrWithin(options.unroll, 1, 16));
  REQUIRE(isAutoOrWithin(options.tileRows, 1, 65536));
  REQUIRE(isAutoOrWithin(options.tileCols, 1, 65536));
  REQUIRE(StringRef(options.chip).starts_with("sm_"));
  return true;
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  auto [base, overrides] = StringRef(data, size).split('\n');
  NvvmPipelineOptions merged, inTurn;
  bool isMerged = parse(tool::mergeOptions(base, overrides), merged);
  if (!parse(base, inTurn) || !parse(overrides, inTurn))
    return 0;

  REQUIRE(isMerged);
  for (auto option :
       {&GpuPipelineOptions::blockSize, &GpuPipelineOptions::vectorBytes,
        &GpuPipelineOptions::unroll, &GpuPipelineOptions::tileRows,
        &GpuPipelineOptions::tileCols, &GpuPipelineOptions::variant,
        &GpuPipelineOptions::schedule, &GpuPipelineOptions::wave})
    REQUIRE((merged.*option).getValue() == (inTurn.*option).getValue());
  REQUIRE(merged.chip.getValue() == inTurn.chip.getValue());
  return 0;
}
