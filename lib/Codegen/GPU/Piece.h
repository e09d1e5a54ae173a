//===- Piece.h ------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A thread's unit of work in a row-wise kernel: eight neighbouring elements of
// a row. It is the same whatever the accesses are, so no layout changes the
// order of a sum.
//
// Only accesses are guarded. A piece outside the tensor computes on undefined
// values, which go nowhere, so that every thread reaches every shuffle.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_GPU_PIECE_H
#define ACT_LIB_CODEGEN_GPU_PIECE_H

#include "VectorAccess.h"

namespace mlir::act {

class Piece {
public:
  static constexpr int64_t kLength = 8;

  enum class Mode : uint8_t {
    Elements,
    Vectors,
    /// Besides, the two threads of a pair have neighbouring pieces of a row.
    PairedVectors
  };

  /// Returns whether pieces can be accessed as vectors.
  static Index canBeVectors(const Layout &layout);
  /// Says what the accesses are, and if slow why.
  static StringRef describe(bool isVector);

  /// Piece `number` of the row that starts at `row`, if that `exists`.
  Piece(const Layout &layout, Mode mode, ArrayRef<Index> row, Index number,
        Index exists);

  void prefetch(InputFilter filter = nullptr) const;
  void load(InputFilter filter = nullptr);
  /// Takes from `other` the inputs that this piece has not loaded.
  void share(const Piece &other);
  /// Hides from the optimiser that the inputs `positions` are what they were,
  /// by a condition that `always` holds. What was computed from them is
  /// computed again, and need not stay in registers meanwhile.
  void forget(ArrayRef<unsigned> positions, Index always);
  /// These carry the loaded values through a loop. The second takes from the
  /// front of `values` what a piece `like` this one appended, and returns the
  /// rest.
  void appendLoaded(Values &values) const;
  ValueRange takeLoaded(const Piece &like, ValueRange values);

  /// Returns `totals` combined with this piece's terms of the statistics at
  /// `positions`. `known` has a value for each statistic that those need.
  Values accumulate(ArrayRef<unsigned> positions, ArrayRef<Value> known,
                    ValueRange totals) const;

  /// Stores the outputs, and the summaries of a group that starts here. Adds
  /// its terms to `sums`: for each sum in turn, one for each element.
  void finish(ArrayRef<Value> known, MutableArrayRef<Value> sums = {}) const;

  /// Access this piece's columns of the sum `view`, in the part at `start`.
  /// Where `condition` fails, they read as 0.
  Values loadPart(const View &view, Index start, Index condition) const;
  void storePart(const View &view, Index start, ArrayRef<Value> values) const;
  /// The same for a sum that is stored as a result.
  void storeResult(const View &view, Index start, ArrayRef<Value> values) const;

private:
  struct Access {
    Index column;
    Index isInside;
    SmallVector<Position> positions;
    Values loaded = {};
  };

  SmallVector<Values> evaluate(ArrayRef<Value> known,
                               ArrayRef<Value> wanted) const;

  /// A piece of f32 takes two accesses, each of which would fill half of a
  /// sector. A pair of threads can swap halves, and write whole sectors
  /// instead.
  bool storesInPairs(Type type) const;
  void storeInPairs(const View &view, Index start,
                    ArrayRef<Value> values) const;

  const Layout *layout;
  Mode mode;
  int64_t width;
  Index number;
  Index exists;
  SmallVector<Access, 1> accesses;
};

/// Adds the statistics of groups to `known`. A group is `pieces` in each of as
/// many neighbouring threads as it takes. Every thread must take part.
void reduceGroups(const Layout &layout, ArrayRef<Piece> pieces,
                  MutableArrayRef<Value> known);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_GPU_PIECE_H
