//===- Targets.cpp --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The chips that kernels can be compiled for.
//
//===----------------------------------------------------------------------===//

#include "act/Dialect/Act/IR/ActOps.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::act;

namespace {
struct Chip {
  StringLiteral name;
  int64_t ptx;
  int64_t multiprocessors;
  int64_t threads;
  int64_t sharedKiB;
};
} // namespace

/// The shared memory of a block on sm_86, sm_89 and sm_120, which have the
/// least. Code for a chip without a suffix may meet one of those.
static constexpr int64_t kPortableKiB = 99;

/// The chips with bf16 conversions and NaN-keeping minima that LLVM knows, from
/// the oldest. The limits are those of CUDA's table of compute capabilities.
static constexpr Chip kChips[] = {
    {"sm_80", 70, 108, 2048, kPortableKiB},
    {"sm_86", 71, 84, 1536, kPortableKiB},
    {"sm_87", 74, 16, 1536, kPortableKiB},
    {"sm_89", 81, 128, 1536, kPortableKiB},
    {"sm_90", 80, 132, 2048, kPortableKiB},
    {"sm_90a", 80, 132, 2048, 227},
    {"sm_100", 86, 148, 2048, kPortableKiB},
    {"sm_100f", 88, 148, 2048, 227},
    {"sm_100a", 86, 148, 2048, 227},
    {"sm_103", 88, 148, 2048, kPortableKiB},
    {"sm_103a", 88, 148, 2048, 227},
    {"sm_110", 90, 20, 1536, kPortableKiB},
    {"sm_110a", 90, 20, 1536, 227},
    {"sm_120", 87, 170, 1536, kPortableKiB},
    {"sm_120f", 88, 170, 1536, kPortableKiB},
    {"sm_120a", 87, 170, 1536, kPortableKiB},
    {"sm_121", 88, 48, 1536, kPortableKiB},
    {"sm_121a", 88, 48, 1536, kPortableKiB},
};

/// Returns 90 for "sm_90" or "sm_90a", and 0 for what is no chip's name.
static int getNumber(StringRef chip) {
  int number = 0;
  if (chip.consume_front("sm_"))
    (void)chip.consumeInteger(10, number);
  return number;
}

/// Returns whether code for `chip` runs on it alone, or on its family.
static bool isSpecific(StringRef chip) { return llvm::isAlpha(chip.back()); }

FailureOr<TargetAttr> TargetAttr::lookup(StringRef name, Location loc) {
  constexpr int kFirstWithFloat8 = 89;
  constexpr int kFirstWithFloat4 = 100;
  constexpr int kFirstWithClusters = 90;
  constexpr int64_t kPortableClusterSize = 8;
  for (const Chip &chip : kChips) {
    if (chip.name != name)
      continue;
    bool hasClusters = getNumber(name) >= kFirstWithClusters;
    return get(loc.getContext(), name, chip.ptx, chip.multiprocessors,
               chip.threads, chip.sharedKiB * 1024,
               hasClusters ? kPortableClusterSize : 1,
               getNumber(name) >= kFirstWithFloat8,
               getNumber(name) >= kFirstWithFloat4 && isSpecific(name),
               /*early_start=*/hasClusters);
  }
  auto names = llvm::map_range(kChips, [](const Chip &c) { return c.name; });
  return emitError(loc) << "option chip=" << name
                        << " names an unknown chip; expected one of "
                        << llvm::join(names, ", ");
}

StringRef TargetAttr::getBestChipFor(StringRef name) {
  int number = getNumber(name);
  for (const Chip &chip : llvm::reverse(kChips))
    if (isSpecific(chip.name) ? getNumber(chip.name) == number
                              : getNumber(chip.name) <= number)
      return chip.name;
  return kChips[0].name;
}

LogicalResult TargetAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                 StringRef chip, int64_t ptx,
                                 int64_t multiprocessors, int64_t threads,
                                 int64_t sharedBytes, int64_t clusterSize, bool,
                                 bool, bool) {
  constexpr int64_t kLargest = 1 << 20;
  if (llvm::none_of(kChips, [&](const Chip &c) { return c.name == chip; }))
    return emitError() << "the chip " << chip << " is unknown";
  for (int64_t number :
       {ptx, multiprocessors, threads, sharedBytes, clusterSize})
    if (number < 1 || number > kLargest)
      return emitError() << "a target's numbers are from 1 to " << kLargest
                         << ", but one is " << number;
  return success();
}
