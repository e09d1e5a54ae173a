//===- Tune.cpp -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// `--tune`: searches for the tiling options that run a call fastest.
//
// The options' product has thousands of points, so the search varies one at a
// time, and keeps a value that beats the best so far when both are timed side
// by side. Then it tries each variant that the compiler has.
//
//===----------------------------------------------------------------------===//

#include "Tune.h"

#include "Common/Options.h"
#include "Timing.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"

#include <set>

using namespace mlir::act;
using namespace mlir::act::tool;

/// A gain below this share is within the noise of a measurement.
static constexpr double kLeastGain = 0.005;

/// Returns the settings to try, in order, for the options that are not `fixed`.
static std::vector<std::string> listSettings(llvm::StringRef fixed) {
  std::vector<std::string> settings;
  if (hasOption(fixed, "schedule"))
    return settings;
  auto vary = [&](llvm::StringRef option, llvm::ArrayRef<int> values) {
    if (!hasOption(fixed, option))
      for (int value : values)
        settings.push_back(llvm::formatv("{0}={1}", option, value));
  };
  vary("block-size", {64, 128, 192, 256, 512, 1024});
  vary("unroll", {1, 2, 4, 8});
  vary("vector-bytes", {16, 8, 4, 2});
  vary("tile-rows", {1, 4, 16, 32, 64, 128, 512, 4096});
  vary("tile-cols", {128, 256, 512, 1024, 4096});
  // The best block depends on the tile, which may have changed since.
  vary("block-size", {128, 256, 512});
  return settings;
}

/// Returns a setting for each variant that the remarks on `request` name.
static std::vector<std::string> listVariants(const Target &target,
                                             CompileRequest request) {
  if (hasOption(request.options, "variant") ||
      hasOption(request.options, "schedule"))
    return {};
  llvm::SetVector<std::string, std::vector<std::string>, std::set<std::string>>
      settings;
  llvm::Regex pattern(": variant ([a-z0-9_]+): ");
  request.onRemark = [&](const std::string &remark) {
    if (llvm::SmallVector<llvm::StringRef> parts; pattern.match(remark, &parts))
      settings.insert("variant=" + parts[1].str());
  };
  if (actrt::CudaDevice *cuda = target.getCuda())
    request.defaultChip = cuda->getChip();
  // The emulator compiles no kernel before it is called.
  std::unique_ptr<actrt::Device> emulator = actrt::createEmulatedDevice();
  if (!compileForEmulator(request, *emulator).ok())
    return {};
  return settings.takeVector();
}

namespace {
class Search {
public:
  Search(const Target &target, const CompileRequest &request,
         const Executable &initial, const Rotation &operands)
      : target(target), fixed(request.options), request(request),
        initial(initial), operands(operands) {}

  /// Tries `options` against the best so far, and returns how that went, as
  /// text.
  std::string attempt(std::string options);

  llvm::StringRef getBestOptions() const { return request.options; }

  Status report(llvm::raw_ostream &os) const;

private:
  const Executable &getBest() const { return best ? *best : initial; }

  const Target &target;
  /// The options that the user gave.
  std::string fixed;
  /// Holds the options of the best.
  CompileRequest request;
  const Executable &initial;
  const Rotation &operands;
  std::optional<Executable> best;
};
} // namespace

std::string Search::attempt(std::string options) {
  CompileRequest trial = request;
  trial.options = std::move(options);

  // Not every tiling is possible for every function and shape.
  auto skip = [&](const actrt::Error &error) {
    return trial.options + ": skipped: " +
           llvm::StringRef(error.message).split('\n').first.str();
  };
  Result<Executable> candidate = target.compileForTiming(trial);
  if (!candidate.ok())
    return skip(candidate.error());
  Result<std::vector<double>> times =
      timeCalls(target, {{getBest(), operands}, {*candidate, operands}});
  if (!times.ok())
    return skip(times.error());

  double bestTime = times->front(), time = times->back();
  std::string outcome = trial.options + ": " + formatTime(time);
  if (time >= bestTime * (1 - kLeastGain))
    return outcome;
  best.emplace(std::move(*candidate));
  request = std::move(trial);
  return outcome + ", best so far";
}

Status Search::report(llvm::raw_ostream &os) const {
  // Measured afresh, because a winner's own time is the one that chance helped.
  std::vector<Contender> contenders = {{initial, operands}};
  if (best)
    contenders.push_back({*best, operands});
  Result<std::vector<double>> times = timeCalls(target, contenders);
  if (!times.ok())
    return times.error();

  bool isBetter = times->back() < times->front();
  double time = isBetter ? times->back() : times->front();
  os << "default:   " << formatTime(times->front()) << '\n'
     << "best:      " << formatTime(time)
     << llvm::formatv(", {0:f3} x the default\n", time / times->front())
     << "reuse:     --options \"" << (isBetter ? request.options : fixed)
     << "\"\n";
  return {};
}

Status tool::tune(const Target &target, const CompileRequest &request,
                  const Executable &initial, const Inputs &inputs,
                  const Traffic &traffic, llvm::raw_ostream &os) {
  Result<Rotation> operands =
      Rotation::create(target, initial.getFunction(), inputs, traffic.bytes);
  if (!operands.ok())
    return operands.error();

  CompileRequest entry = request;
  entry.entry = initial.getFunction().name;
  Search search(target, entry, initial, *operands);
  if (target.getKind() == DeviceKind::Cpu) {
    llvm::errs() << "nothing to search: tiling options have no effect on cpu\n";
    return search.report(os);
  }

  std::vector<std::string> settings = listSettings(request.options);
  std::vector<std::string> variants = listVariants(target, entry);
  size_t numTried = 0;
  auto attempt = [&](llvm::StringRef options, llvm::StringRef setting) {
    std::string outcome = search.attempt(mergeOptions(options, setting));
    llvm::errs() << '[' << ++numTried << '/'
                 << settings.size() + variants.size() << "] " << outcome
                 << '\n';
  };
  for (const std::string &setting : settings)
    attempt(search.getBestOptions(), setting);
  // Other options would bring other variants.
  for (const std::string &setting : variants)
    attempt(request.options, setting);
  return search.report(os);
}
