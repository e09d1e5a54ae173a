//===- InstructionBuilder.cpp ---------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Turns a host function's scalar arithmetic into a manifest's instructions.
//
//===----------------------------------------------------------------------===//

#include "InstructionBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::act;
using actrt::Opcode;
using actrt::ValueId;

ValueId InstructionBuilder::emit(Opcode opcode, int64_t a, int64_t b,
                                 int64_t c) {
  auto [entry, isNew] =
      emitted.try_emplace({opcode, {a, b, c}}, instructions.size());
  if (isNew)
    instructions.push_back({opcode, {a, b, c}});
  return entry->second;
}

ValueId InstructionBuilder::emitDivS(ValueId a, ValueId b) {
  ValueId zero = emit(Opcode::Constant, 0);
  auto giveSign = [&](ValueId number, ValueId sign) {
    ValueId isNegative = emit(Opcode::LtS, sign, zero);
    return emit(Opcode::Select, isNegative, emit(Opcode::Sub, zero, number),
                number);
  };
  ValueId dividend = giveSign(a, a);
  ValueId quotient = emit(Opcode::DivU, dividend, giveSign(b, b));
  return giveSign(quotient, emit(Opcode::Xor, a, b));
}

ValueId InstructionBuilder::emitFloorDivS(ValueId a, ValueId b) {
  ValueId quotient = emitDivS(a, b);
  ValueId isNegative =
      emit(Opcode::LtS, emit(Opcode::Xor, a, b), emit(Opcode::Constant, 0));
  ValueId isInexact = emit(Opcode::Ne, emit(Opcode::Mul, quotient, b), a);
  return emit(Opcode::Sub, quotient, emit(Opcode::And, isNegative, isInexact));
}

ValueId InstructionBuilder::get(OpFoldResult value) {
  if (auto attr = dyn_cast<Attribute>(value))
    return emit(Opcode::Constant, cast<IntegerAttr>(attr).getInt());
  return values.lookup(cast<Value>(value));
}

std::vector<ValueId> InstructionBuilder::get(ArrayRef<OpFoldResult> list) {
  std::vector<ValueId> ids;
  for (OpFoldResult value : list)
    ids.push_back(get(value));
  return ids;
}

/// Returns whether `op`, which has one result, gives the same on the runtime's
/// values. Narrower integers would wrap sooner than those do, and a true i1 is
/// held as 1, but is -1 to an op that takes it as signed.
static bool agreesIn64Bits(Operation *op) {
  auto isBoolean = [](Type type) { return type.isInteger(1); };
  Type type = op->getResultTypes().front();
  if (!type.isIndex() && !type.isInteger(64) && !isBoolean(type) &&
      !isa<FloatType>(type))
    return false;
  if (auto comparison = dyn_cast<arith::CmpIOp>(op))
    return !isBoolean(comparison.getLhs().getType()) ||
           comparison.getPredicate() == arith::CmpIPredicate::eq ||
           comparison.getPredicate() == arith::CmpIPredicate::ne;
  if (!isBoolean(type) && llvm::none_of(op->getOperandTypes(), isBoolean))
    return true;
  return isa<arith::AndIOp, arith::CmpFOp, arith::ConstantOp, arith::MulIOp,
             arith::OrIOp, arith::SelectOp, arith::XOrIOp>(op) ||
         (isa<arith::ExtUIOp, arith::IndexCastUIOp>(op) && !isBoolean(type));
}

bool InstructionBuilder::readArithmetic(Operation *op) {
  using arith::CmpFPredicate;
  using arith::CmpIPredicate;
  using Result = std::optional<ValueId>;

  if (op->getNumResults() != 1 || !agreesIn64Bits(op) ||
      !llvm::all_of(op->getOperands(),
                    [&](Value value) { return values.contains(value); }))
    return false;
  SmallVector<int64_t, 3> in(
      llvm::map_range(op->getOperands(), [&](Value v) { return get(v); }));
  auto binary = [&](Opcode opcode) { return emit(opcode, in[0], in[1]); };
  auto swapped = [&](Opcode opcode) { return emit(opcode, in[1], in[0]); };

  Result result =
      TypeSwitch<Operation *, Result>(op)
          .Case([&](arith::ConstantOp constant) {
            if (auto number = dyn_cast<FloatAttr>(constant.getValue()))
              return emit(Opcode::Constant,
                          llvm::bit_cast<int64_t>(number.getValueAsDouble()));
            return emit(Opcode::Constant, cast<IntegerAttr>(constant.getValue())
                                              .getValue()
                                              .getZExtValue());
          })
          .Case([&](arith::AddIOp) { return binary(Opcode::Add); })
          .Case([&](arith::SubIOp) { return binary(Opcode::Sub); })
          .Case([&](arith::MulIOp) { return binary(Opcode::Mul); })
          .Case([&](arith::DivUIOp) { return binary(Opcode::DivU); })
          .Case([&](arith::DivSIOp) { return emitDivS(in[0], in[1]); })
          .Case([&](arith::RemSIOp) {
            return emit(Opcode::Sub, in[0],
                        emit(Opcode::Mul, emitDivS(in[0], in[1]), in[1]));
          })
          .Case(
              [&](arith::FloorDivSIOp) { return emitFloorDivS(in[0], in[1]); })
          .Case([&](arith::CeilDivUIOp) { return binary(Opcode::CeilDivU); })
          .Case([&](arith::RemUIOp) {
            return emit(Opcode::Sub, in[0],
                        emit(Opcode::Mul, binary(Opcode::DivU), in[1]));
          })
          .Case([&](arith::ShRUIOp) { return binary(Opcode::ShrU); })
          .Case([&](arith::MinSIOp) { return binary(Opcode::MinS); })
          .Case([&](arith::MaxSIOp) { return binary(Opcode::MaxS); })
          .Case([&](arith::AndIOp) { return binary(Opcode::And); })
          .Case([&](arith::OrIOp) { return binary(Opcode::Or); })
          .Case([&](arith::XOrIOp) { return binary(Opcode::Xor); })
          .Case([&](arith::SelectOp) {
            return emit(Opcode::Select, in[0], in[1], in[2]);
          })
          .Case<arith::ExtFOp, arith::ExtUIOp, arith::IndexCastOp,
                arith::IndexCastUIOp>([&](auto) { return in[0]; })
          .Case([&](arith::CmpIOp comparison) -> Result {
            switch (comparison.getPredicate()) {
            case CmpIPredicate::eq:
              return binary(Opcode::Eq);
            case CmpIPredicate::ne:
              return binary(Opcode::Ne);
            case CmpIPredicate::slt:
              return binary(Opcode::LtS);
            case CmpIPredicate::sle:
              return binary(Opcode::LeS);
            case CmpIPredicate::sgt:
              return swapped(Opcode::LtS);
            case CmpIPredicate::sge:
              return swapped(Opcode::LeS);
            default:
              return std::nullopt;
            }
          })
          .Case([&](arith::CmpFOp comparison) -> Result {
            if (comparison.getPredicate() == CmpFPredicate::OLE)
              return binary(Opcode::LeF);
            if (comparison.getPredicate() == CmpFPredicate::OGE)
              return swapped(Opcode::LeF);
            return std::nullopt;
          })
          .Default(std::nullopt);
  if (result)
    values[op->getResult(0)] = *result;
  return result.has_value();
}
