//===- Index.h ------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Expressions over index values, and structured control flow, all on one
// builder.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_KERNEL_INDEX_H
#define ACT_LIB_CODEGEN_KERNEL_INDEX_H

#include "mlir/IR/Builders.h"

namespace mlir::act {

/// An index or a truth value, and the builder at whose insertion point
/// operations with it are created. Constants fold as they are combined.
///
/// An index has 64 bits unless it is narrowed to 32, which halves what it costs
/// a GPU. Whatever is combined with a narrow index is narrowed too.
class Index {
public:
  Index() = default;
  Index(ImplicitLocOpBuilder &builder, Value value)
      : builder(&builder), value(value) {}
  Index(ImplicitLocOpBuilder &builder, int64_t constant);

  static Index getBool(ImplicitLocOpBuilder &builder, bool constant);

  explicit operator bool() const { return static_cast<bool>(value); }
  operator Value() const { return value; }

  Value getValue() const { return value; }
  ImplicitLocOpBuilder &getBuilder() const { return *builder; }
  Index constant(int64_t number) const { return {*builder, number}; }

  bool isNarrow() const { return value.getType().isInteger(32); }
  Index narrow() const;
  /// A narrow index must not be negative.
  Index widen() const;

private:
  ImplicitLocOpBuilder *builder = nullptr;
  Value value;
};

/// Division is unsigned, and comparisons are signed.
#define ACT_DECLARE_INDEX_OP(NAME)                                             \
  Index NAME(Index lhs, Index rhs);                                            \
  inline Index NAME(Index lhs, int64_t rhs) {                                  \
    return NAME(lhs, lhs.constant(rhs));                                       \
  }
ACT_DECLARE_INDEX_OP(operator+)
ACT_DECLARE_INDEX_OP(operator-)
ACT_DECLARE_INDEX_OP(operator*)
ACT_DECLARE_INDEX_OP(operator/)
ACT_DECLARE_INDEX_OP(operator%)
ACT_DECLARE_INDEX_OP(operator&)
ACT_DECLARE_INDEX_OP(operator|)
ACT_DECLARE_INDEX_OP(operator>>)
ACT_DECLARE_INDEX_OP(operator==)
ACT_DECLARE_INDEX_OP(operator!=)
ACT_DECLARE_INDEX_OP(operator<)
ACT_DECLARE_INDEX_OP(operator>)
ACT_DECLARE_INDEX_OP(ceilDiv)
ACT_DECLARE_INDEX_OP(min)
ACT_DECLARE_INDEX_OP(max)
#undef ACT_DECLARE_INDEX_OP

Index negate(Index condition);

Index select(Index condition, Index ifTrue, Index ifFalse);

Index getProduct(ImplicitLocOpBuilder &builder, ArrayRef<Index> factors);

/// What is known of the numbers in a division.
enum class Magnitude : uint8_t {
  Any,
  /// Below `kSmallLimit`, where dividing takes a GPU a fifth of the
  /// instructions.
  Small,
};
/// A narrow index holds such a number, and a block's worth beyond it.
inline constexpr int64_t kSmallLimit = (int64_t{1} << 31) - (1 << 20);

/// A divisor with its reciprocal. It is made on the host, so that a kernel
/// divides by multiplying.
class Divisor {
public:
  Divisor(Index divisor, Magnitude magnitude);

  Index getValue() const { return divisor; }

  /// Returns the quotient and the remainder, which are narrow if they are
  /// small.
  std::pair<Index, Index> divide(Index dividend) const;

private:
  Index divisor;
  Magnitude magnitude;
  /// ceil(2^63 / divisor) for small numbers, else floor((2^64 - 1) / divisor).
  Index reciprocal;
};

/// The extents of a row-major space, prepared for `delinearize`.
class Space {
public:
  Space(ArrayRef<Index> extents, Magnitude magnitude);

  /// Returns the coordinates of the point with number `linear`.
  SmallVector<Index> delinearize(Index linear) const;

private:
  size_t rank;
  /// Whether all extents are 1.
  bool isPoint;
  /// The outermost extent that may be above 1 needs none.
  SmallVector<Divisor> divisors;
};

using Values = SmallVector<Value>;

Value buildZero(ImplicitLocOpBuilder &builder, Type type);

/// Builds `body` under `condition`.
void buildIf(Index condition, function_ref<void()> body);

/// Returns the values of `body` under `condition`, and otherwise `fallback`. If
/// that is empty they are poison.
Values buildIfElse(Index condition, function_ref<Values()> body,
                   ValueRange fallback = {});
Values buildIfElse(Index condition, function_ref<Values()> body,
                   function_ref<Values()> otherwise);

/// Builds a loop that carries `values`, and returns their last state.
Values buildFor(Index begin, Index end, Index step, ValueRange values,
                function_ref<Values(Index, ValueRange)> body);
void buildFor(Index begin, Index end, Index step,
              function_ref<void(Index)> body);

/// Code to run under a condition.
struct Branch {
  Index condition;
  std::function<void()> build;
};

/// Runs the first branch whose condition holds, if any does.
void buildFirstMatch(ArrayRef<Branch> branches);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_KERNEL_INDEX_H
