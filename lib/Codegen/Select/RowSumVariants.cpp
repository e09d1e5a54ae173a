//===- RowSumVariants.cpp -------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The variants of kernels that take whole rows and sum over them, as the
// gradient of a norm does for its weight.
//
//===----------------------------------------------------------------------===//

#include "RowSelector.h"

using namespace mlir;
using namespace mlir::act;

/// The teams run for the whole launch, and each holds its columns of the sums.
void RowSelector::addAlignedWithSums() {
  bool isHeavy = rowBytes > 4 || numSums > 2;
  StorageKind invariants = numSums > 2 ? kInShared : kInRegisters;
  int64_t rows = isHeavy ? 1 : 2;
  add("tiny_rows", aligned(1, rows).inWarps().looping(2));
  RowSchedule narrow = aligned(2, rows).inWarps().withRegisters(168).looping(2);
  if (numSums > 1)
    narrow.staged().keeping(kInRegisters, invariants);
  add("narrow_rows", narrow);

  // With one sum there are registers for the next rows too.
  RowSchedule roomy = aligned(2, rows).withRegisters(168).looping(2);
  if (numSums > 1 || isHeavy)
    roomy.staged().keeping(kInRegisters, invariants);
  else
    addHalves("half_warp_rows", roomy);
  RowSchedule tight =
      isHeavy
          ? aligned(4).withRegisters(255).keeping(kInShared, kInShared)
          : aligned(2, 2).withRegisters(128).keeping(kInRegisters, kInShared);
  tight.looping(2);
  add("rows", roomy, Guard().columns(0, kRoomyColumns / 2));
  add("staged_rows",
      roomy.asyncCopy ? tight : aligned(2).withRegisters(128).looping(2),
      Guard().columns(0, kTightColumns / 2));
  // A team that is alone on its multiprocessor needs a second row.
  add("lone_rows", numSums > 2
                       ? aligned(2, 2).withRegisters(168).looping(2).keeping(
                             kInShared, kInShared)
                       : roomy);
  add("wide_staged_rows", tight);

  RowSchedule wide = aligned(4).looping(2).keeping(kInShared, kInShared);
  // Each barrier of a cluster waits for the stores before it.
  if (!isHeavy && (numRounds > 1 || clusterSize == 1)) {
    add("wide_rows",
        RowSchedule(wide).withRegisters(168).keeping(kInRegisters, kInShared));
    add("widest_rows", RowSchedule(wide).withRegisters(128));
  }
  if (clusterSize > 1)
    add("cluster_rows",
        wide.withRegisters(isHeavy ? 255 : 128, 256).inClusters(clusterSize));
}

void RowSelector::addShiftedWithSums() {
  bool isHeavy = rowBytes > 4 || numSums > 2;
  StorageKind storage = isHeavy ? kInShared : kInRegisters;
  auto take = [&](int64_t rows, int64_t registers) {
    return shifted(2, isHeavy ? 1 : rows)
        .withRegisters(registers)
        .looping(2)
        .keeping(storage, storage);
  };
  add("shifted_narrow_rows", take(2, 168).inWarps());
  add("shifted_rows", take(2, 168),
      Guard().columns(0, kRoomyColumns / (numSums == 1 ? 3 : 2)));
  add("shifted_wide_rows",
      numSums == 1 ? take(2, 128).keeping(kInShared, storage) : take(1, 128));

  RowSchedule wide = shifted(4).looping(2).keeping(
      numSums == 1 ? storage : kInShared, kInShared);
  if (!isHeavy)
    add("shifted_widest_rows", RowSchedule(wide).withRegisters(128));
  if (clusterSize > 1)
    add("shifted_cluster_rows",
        wide.withRegisters(isHeavy ? 255 : 128, 256).inClusters(clusterSize));
}
