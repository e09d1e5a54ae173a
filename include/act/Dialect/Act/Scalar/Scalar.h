//===- Scalar.h -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Expressions over scalar float values, so that code which builds arithmetic
// reads like the arithmetic.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_DIALECT_ACT_SCALAR_SCALAR_H
#define ACT_DIALECT_ACT_SCALAR_SCALAR_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Builders.h"

#include <optional>

namespace mlir::act {

class ScalarBuilder;
enum class SplitLayout : uint32_t;

/// A value and the builder on which operations with it are created.
class Scalar {
public:
  Scalar() = default;
  Scalar(ScalarBuilder &builder, Value value)
      : builder(&builder), value(value) {}

  explicit operator bool() const { return static_cast<bool>(value); }
  operator Value() const { return value; }

  Value getValue() const { return value; }
  Type getType() const { return value.getType(); }
  ScalarBuilder &getBuilder() const { return *builder; }

  /// Returns a constant of this value's type. In real arithmetic, one that the
  /// type cannot hold is a truncated f64, which keeps the remaining digits.
  Scalar constant(double number) const;

  /// Returns the number that this value stands for, if it is a constant.
  std::optional<double> getConstant() const;

  /// Extends or rounds to another float type.
  Scalar convertTo(Type type) const;

  /// Creates `OpTy`, or its folded value, from this value and `rest`.
  template <typename OpTy, typename... Args>
  Scalar apply(Args... rest) const;

private:
  ScalarBuilder *builder = nullptr;
  Value value;
};

/// Where the ops of an expression go.
class ScalarBuilder : public ImplicitLocOpBuilder {
public:
  enum class Arithmetic : uint8_t {
    /// Each op rounds as written.
    Rounded,
    /// Ops stand for real arithmetic, and may later be evaluated more precisely
    /// than written. They are marked `fastmath<contract>`.
    Real,
  };

  ScalarBuilder(Location loc, const OpBuilder &builder, Arithmetic arithmetic)
      : ImplicitLocOpBuilder(loc, builder), arithmetic(arithmetic) {}

  bool isReal() const { return arithmetic == Arithmetic::Real; }

  Scalar wrap(Value value);
  SmallVector<Scalar> wrap(ValueRange values);

private:
  Arithmetic arithmetic;
};

template <typename OpTy, typename... Args>
Scalar Scalar::apply(Args... rest) const {
  return {*builder, builder->createOrFold<OpTy>(value, rest...)};
}

/// Returns whether `op` was created as real arithmetic.
bool isRealArithmetic(Operation *op);

/// Returns whether `result` is known to be NaN whenever `source` is.
bool propagatesNaN(Value source, Value result);

Scalar operator-(Scalar x);
Scalar operator+(Scalar lhs, Scalar rhs);
Scalar operator-(Scalar lhs, Scalar rhs);
/// In real arithmetic, x times a primitive of an expression in x is `damp`.
Scalar operator*(Scalar lhs, Scalar rhs);
Scalar operator/(Scalar lhs, Scalar rhs);
/// Divides by a whole number that many divisions share. The op is marked
/// `fastmath<contract>`, and may be evaluated with the number's reciprocal.
Scalar divideByCount(Scalar x, Scalar count);

inline Scalar operator+(Scalar x, double c) { return x + x.constant(c); }
inline Scalar operator+(double c, Scalar x) { return x + c; }
inline Scalar operator-(Scalar x, double c) { return x + -c; }
inline Scalar operator-(double c, Scalar x) { return x.constant(c) - x; }
inline Scalar operator*(Scalar x, double c) { return x * x.constant(c); }
inline Scalar operator*(double c, Scalar x) { return x.constant(c) * x; }
inline Scalar operator/(double c, Scalar x) { return x.constant(c) / x; }

/// Comparisons give an i1, which is false if an operand is NaN.
Scalar compare(arith::CmpFPredicate predicate, Scalar lhs, Scalar rhs);
Scalar operator<(Scalar x, double c);
Scalar operator>(Scalar x, double c);
Scalar operator==(Scalar x, double c);
Scalar isNaN(Scalar x);
Scalar isInfinite(Scalar x);
Scalar operator&(Scalar lhs, Scalar rhs);
Scalar operator|(Scalar lhs, Scalar rhs);
Scalar select(Scalar condition, Scalar ifTrue, Scalar ifFalse);

/// These three keep NaN.
Scalar min(Scalar lhs, Scalar rhs);
Scalar max(Scalar lhs, Scalar rhs);
Scalar clamp(Scalar x, Scalar low, Scalar high);

Scalar abs(Scalar x);
Scalar rsqrt(Scalar x);
/// Returns `a * b + c` with one rounding.
Scalar fma(Scalar a, Scalar b, Scalar c);

/// The primitives, which ScalarOps.td describes.
Scalar exp(Scalar x);
Scalar sigmoid(Scalar x);
Scalar normalCdf(Scalar x);
Scalar normalPdf(Scalar x);
Scalar damp(Scalar value, Scalar factor);

/// What a formula knows of its row, which RowScalarOps.td describes.
Scalar mean(Scalar x);
Scalar sum(Scalar x);
Scalar peak(Scalar x);
Scalar sumExp(Scalar x);
Scalar logSumExp(Scalar x);
Scalar rescale(Scalar x, Scalar square);
Scalar turn(Scalar x, SplitLayout layout);
/// Returns the width of the row, in the type of `like`.
Scalar width(Scalar like);

/// These give an i1 for an integer `label`.
Scalar isThisColumn(Scalar label);
Scalar isAnyColumn(Scalar label);
Scalar isLabel(Scalar label, int64_t number);

} // namespace mlir::act

#endif // ACT_DIALECT_ACT_SCALAR_SCALAR_H
