//===- Combiner.cpp -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Applies the region of an act.reduce.
//
//===----------------------------------------------------------------------===//

#include "Combiner.h"

#include "Widening.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::act;

bool Combiner::isSum() const {
  return isa_and_present<arith::AddFOp>(op.getOnlyOp());
}

bool Combiner::operator==(Combiner other) const {
  return op.getIdentity() == other.op.getIdentity() &&
         OperationEquivalence::isRegionEquivalentTo(
             &op.getCombiner(), &other.op.getCombiner(),
             OperationEquivalence::IgnoreLocations);
}

Value Combiner::getIdentity(ImplicitLocOpBuilder &builder, Type type) const {
  type = type ? type : getType();
  TypedAttr identity = op.getIdentity();
  if (auto number = dyn_cast<FloatAttr>(identity))
    identity = builder.getFloatAttr(getElementTypeOrSelf(type),
                                    number.getValueAsDouble());
  if (auto vector = dyn_cast<VectorType>(type))
    identity = DenseElementsAttr::get(vector, identity);
  return arith::ConstantOp::create(builder, identity);
}

Value Combiner::apply(ImplicitLocOpBuilder &builder, Value lhs,
                      Value rhs) const {
  if (isSum())
    return arith::AddFOp::create(builder, lhs, rhs);
  auto vector = dyn_cast<VectorType>(lhs.getType());
  int64_t width = vector ? vector.getNumElements() : 1;
  Block &body = *op.getBody();
  IRMapping mapping;
  mapping.map(body.getArguments(), ArrayRef{lhs, rhs});
  for (Operation &nested : body.without_terminator())
    cloneWide(builder, nested, mapping, width);
  return widen(builder, mapping.lookup(body.back().getOperand(0)), width);
}

Value Combiner::fold(ImplicitLocOpBuilder &builder, Value vector,
                     Value start) const {
  // LLVM may take these in any order, which is faster.
  if (isa_and_present<arith::MaximumFOp, arith::MinimumFOp>(op.getOnlyOp()))
    return vector::ReductionOp::create(builder,
                                       isa<arith::MaximumFOp>(op.getOnlyOp())
                                           ? vector::CombiningKind::MAXIMUMF
                                           : vector::CombiningKind::MINIMUMF,
                                       vector, start);
  for (Value element :
       vector::ToElementsOp::create(builder, vector).getResults())
    start = start ? apply(builder, start, element) : element;
  return start;
}

Value Combiner::applyPairwise(ImplicitLocOpBuilder &builder,
                              ArrayRef<Value> values) const {
  if (values.size() == 1)
    return values.front();
  size_t half = llvm::PowerOf2Ceil(values.size()) / 2;
  Value first = applyPairwise(builder, values.take_front(half));
  return apply(builder, first, applyPairwise(builder, values.drop_front(half)));
}
