//===- Selection.h --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The variants of one kernel as they are chosen, and the rules for each kind of
// kernel. The figures in those rules come from measurements on an H100 and an
// H200.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_SELECT_SELECTION_H
#define ACT_LIB_CODEGEN_SELECT_SELECTION_H

#include "../GPU/Schedule.h"
#include "Options.h"
#include "llvm/ADT/StringMap.h"

namespace mlir::act {

/// The parameters of a `GuardAttr`, to be set one by one.
struct Guard {
  Guard &columns(int64_t least, int64_t most = 0) {
    std::tie(minColumns, maxColumns) = std::pair(least, most);
    return *this;
  }
  Guard &rows(int64_t least, int64_t most = 0) {
    std::tie(minRows, maxRows) = std::pair(least, most);
    return *this;
  }
  Guard &points(int64_t most) {
    maxPoints = most;
    return *this;
  }

  int64_t minColumns = 0, maxColumns = 0;
  int64_t minRows = 0, maxRows = 0;
  int64_t maxPoints = 0;
};

class Selection {
public:
  Selection(const Kernel &kernel, const TilingOptions &options)
      : kernel(kernel), options(options), target(options.target) {}

  /// Appends a variant. One whose name starts with "spread" is for launches so
  /// small that they take as long as one thread does.
  void add(const Twine &name, Schedule schedule, Guard guard = {});

  /// Notes why the kernel cannot obey `option`.
  void refuse(StringRef option, const Twine &reason) {
    refusals[option] = reason.str();
  }

  /// Changes the columns of the wave.
  void setWave(int64_t columns) {
    wave = WaveAttr::get(target.getContext(), columns, wave.getLongest());
  }

  /// Returns a schedule with the widest access that the options allow.
  Schedule start(TeamKind team, AccessKind access, int64_t width) const;

  /// Returns the elements in an access, from the widest down to 1.
  SmallVector<int64_t> getWidths() const;

  /// Returns whether rows may be copied asynchronously, as shifting needs.
  bool mayStage() const {
    return options.vectorBytes.value_or(kMaxVectorBytes) == kMaxVectorBytes &&
           !kernel.hasSections();
  }

  /// Returns the shared memory of a block that has all of its threads.
  int64_t getSharedBytes(const Schedule &schedule) const;

  /// Returns the ops of the body for each byte that the kernel moves.
  double getOpsPerByte() const;

  /// Returns whether a GPU's arithmetic has as much to do as its memory.
  bool isHeavy() const { return getOpsPerByte() > kHeavyOpsPerByte; }
  static constexpr double kHeavyOpsPerByte = 6;

  /// Returns whether the arithmetic takes so much longer than any access that
  /// more copies of the body would only cost compile time.
  bool isComputeBound() const;

  const Kernel &kernel;
  const TilingOptions &options;
  TargetAttr target;

  SmallVector<VariantAttr> variants;
  /// What it could do in a launch that it shares.
  struct Joint {
    Schedule aligned;
    Schedule strided;
    /// For rows of a few vectors, if that is another.
    std::optional<Schedule> tiny = {};
  };
  std::optional<Joint> joint;
  WaveAttr wave;
  llvm::StringMap<std::string> refusals;
};

/// For a kernel without reductions, groups and counts.
void selectMap(Selection &selection);

/// For one with groups or counts, which needs nothing of a whole row.
void selectGroups(Selection &selection);

/// For one with sums, or a map for which a tile was asked.
void selectTiles(Selection &selection);

/// For one whose teams must take whole rows.
void selectRows(Selection &selection);

/// For a map, `numSums` of whose inputs are sums in parts.
void selectFinish(Selection &selection, size_t numSums);

/// Puts joint variants before the others of those neighbouring kernels that
/// should share launches, and leaves only those concurrent.
void selectJoint(MutableArrayRef<Selection> selections);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_SELECT_SELECTION_H
