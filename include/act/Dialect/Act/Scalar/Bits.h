//===- Bits.h -------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Expressions over the bits of floats.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_DIALECT_ACT_SCALAR_BITS_H
#define ACT_DIALECT_ACT_SCALAR_BITS_H

#include "act/Dialect/Act/Scalar/Scalar.h"

namespace mlir::act {

/// An integer value, in expressions that wrap. `>>` shifts zeros in.
struct Bits {
  static Bits of(Scalar x) {
    ScalarBuilder &builder = x.getBuilder();
    return {builder.wrap(arith::BitcastOp::create(
        builder, builder.getIntegerType(x.getType().getIntOrFloatBitWidth()),
        x.getValue()))};
  }

  Bits constant(uint64_t number) const {
    ScalarBuilder &builder = value.getBuilder();
    APInt bits(value.getType().getIntOrFloatBitWidth(), number);
    return {builder.wrap(arith::ConstantOp::create(
        builder, IntegerAttr::get(value.getType(), bits)))};
  }

  template <typename OpTy>
  Scalar castTo(Type type) const {
    ScalarBuilder &builder = value.getBuilder();
    return builder.wrap(OpTy::create(builder, type, value.getValue()));
  }

  template <typename OpTy>
  Bits apply(Bits other) const {
    return {value.apply<OpTy>(other.value.getValue())};
  }
  template <typename OpTy>
  Bits apply(uint64_t number) const {
    return apply<OpTy>(constant(number));
  }

  template <typename T>
  Bits operator+(T other) const {
    return apply<arith::AddIOp>(other);
  }
  template <typename T>
  Bits operator-(T other) const {
    return apply<arith::SubIOp>(other);
  }
  template <typename T>
  Bits operator|(T other) const {
    return apply<arith::OrIOp>(other);
  }
  template <typename T>
  Bits operator^(T other) const {
    return apply<arith::XOrIOp>(other);
  }
  template <typename T>
  Bits operator<<(T count) const {
    return apply<arith::ShLIOp>(count);
  }
  template <typename T>
  Bits operator>>(T count) const {
    return apply<arith::ShRUIOp>(count);
  }
  Bits operator*(Bits other) const { return apply<arith::MulIOp>(other); }
  Bits operator&(uint64_t mask) const { return apply<arith::AndIOp>(mask); }

  Scalar hasBit(unsigned position) const {
    ScalarBuilder &builder = value.getBuilder();
    Value bit = (*this & (uint64_t{1} << position)).value;
    return builder.wrap(arith::CmpIOp::create(builder, arith::CmpIPredicate::ne,
                                              bit, constant(0).value));
  }

  Scalar value;
};

} // namespace mlir::act

#endif // ACT_DIALECT_ACT_SCALAR_BITS_H
