//===- Bench.cpp ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// `--bench`: times a function beside a copy that moves the same bytes.
//
// That copy is the limit for a function whose cost is memory traffic. It has
// the same mix of reads and writes, because memory serves them at different
// rates.
//
//===----------------------------------------------------------------------===//

#include "Bench.h"

#include "Random.h"
#include "Timing.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir::act;
using namespace mlir::act::tool;

namespace {
/// A copy from `reads` to `writes` tensors of `length` elements.
struct Copy {
  ElementType type = ElementType::F32;
  unsigned reads = 1;
  unsigned writes = 1;
  int64_t length = 0;
};
} // namespace

static Copy matchCopy(const Traffic &traffic) {
  // An operand under a quarter of the largest, such as a broadcast row, is no
  // tensor of its own in the copy, and only adds to the length.
  constexpr int64_t kSmallFraction = 4;

  const Transfer &largest = *llvm::max_element(
      traffic.transfers,
      [](const Transfer &a, const Transfer &b) { return a.bytes < b.bytes; });
  int64_t unit = largest.bytes, read = 0, written = 0;
  for (const Transfer &transfer : traffic.transfers) {
    if (transfer.bytes * kSmallFraction < largest.bytes)
      continue;
    unit = std::min(unit, transfer.bytes);
    (transfer.isWrite ? written : read) += transfer.bytes;
  }

  Copy copy;
  copy.type = isWideFloat(largest.type) ? largest.type : ElementType::F16;
  copy.reads = std::max<unsigned>(llvm::divideNearest(read, unit), 1);
  copy.writes = std::max<unsigned>(llvm::divideNearest(written, unit), 1);
  copy.length = llvm::divideCeil(traffic.bytes, (copy.reads + copy.writes) *
                                                    getByteWidth(copy.type));
  // A length that no vector divides must not slow the limit down.
  constexpr int64_t kWidestVector = 8;
  if (copy.length > kWidestVector)
    copy.length = llvm::alignDown(copy.length, kWidestVector);
  return copy;
}

/// The data is random because a GPU moves zeros with less power, so faster.
static Result<Rotation> createOperands(const Target &target, const Copy &copy,
                                       const actrt::Function &function,
                                       int64_t bytesPerCall) {
  Inputs inputs;
  for (unsigned i = 0; i < copy.reads; ++i) {
    Result<Array> array = createRandomArray({copy.length}, copy.type, i);
    if (!array.ok())
      return array.error();
    inputs.arguments.emplace_back(std::move(*array));
  }
  return Rotation::create(target, function, inputs, bytesPerCall);
}

/// The copies that come first are launched as any kernel is, after the one
/// before has ended. The rest overlap it, on a chip that can.
static constexpr int kPlainCopies = 6;

/// Compiles the copy with each tiling that could be the fastest.
static Result<std::vector<Executable>> compileCopies(const Target &target,
                                                     const Copy &copy) {
  std::vector<std::string> tilings = {""};
  if (target.getCuda()) {
    tilings.clear();
    for (int blockSize : {128, 256, 512})
      for (int unroll : {1, 2})
        tilings.push_back(llvm::formatv("chip=sm_80 block-size={0} unroll={1}",
                                        blockSize, unroll));

    tilings.insert(tilings.end(), {"unroll=1", "unroll=2"});
  }

  CompileRequest request;
  request.name = "<copy>";
  request.source = getCopySource(copy.reads, copy.writes, copy.type);
  std::vector<Executable> executables;
  for (const std::string &tiling : tilings) {
    request.options = tiling;
    Result<Executable> executable = target.compileForTiming(request);
    if (!executable.ok())
      return executable.error();
    executables.push_back(std::move(*executable));
  }
  return executables;
}

Status tool::bench(const Target &target, const Executable &executable,
                   const Inputs &inputs, const Traffic &traffic,
                   llvm::raw_ostream &os) {
  Result<Rotation> operands =
      Rotation::create(target, executable.getFunction(), inputs, traffic.bytes);
  if (!operands.ok())
    return operands.error();

  Copy copy = matchCopy(traffic);
  Result<std::vector<Executable>> copies = compileCopies(target, copy);
  if (!copies.ok())
    return copies.error();
  Result<Rotation> copyOperands = createOperands(
      target, copy, copies->front().getFunction(), traffic.bytes);
  if (!copyOperands.ok())
    return copyOperands.error();

  std::vector<Contender> contenders = {{executable, *operands}};
  for (const Executable &tiling : *copies)
    contenders.push_back({tiling, *copyOperands});
  Result<std::vector<double>> times = timeCalls(target, contenders);
  if (!times.ok())
    return times.error();
  double time = times->front();
  llvm::ArrayRef<double> copyTimes = llvm::ArrayRef(*times).drop_front();
  double limit = *llvm::min_element(copyTimes.take_front(kPlainCopies));

  auto formatSpeed = [&](double seconds) -> std::string {
    return llvm::formatv("{0}, {1:f1} GB/s", formatTime(seconds),
                         traffic.bytes / seconds / 1e9);
  };
  os << "device:    " << target.getDevice().getName() << '\n'
     << "moved:     " << countOf(traffic.bytes, "byte") << '\n'
     << "workspace: "
     << countOf(operands->getCopies().front().getCall().workspaceBytes, "byte")
     << '\n'
     << "time:      " << formatSpeed(time) << '\n'
     << "limit:     " << formatSpeed(limit) << " ("
     << countOf(copy.reads, "read") << " and " << countOf(copy.writes, "write")
     << " of " << formatType({copy.length}, copy.type) << ")\n"
     << "ratio:     " << llvm::formatv("{0:f3}", time / limit) << '\n';
  if (target.getCuda())
    os << "overlap:   " << formatSpeed(*llvm::min_element(copyTimes)) << '\n';
  return {};
}
