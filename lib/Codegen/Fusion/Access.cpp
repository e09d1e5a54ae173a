//===- Access.cpp ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Follows an access through a view.
//
//===----------------------------------------------------------------------===//

#include "Access.h"

#include "llvm/ADT/SmallBitVector.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numeric>

using namespace mlir;
using namespace mlir::act;

//===----------------------------------------------------------------------===//
// Linear and Domain
//===----------------------------------------------------------------------===//

const Step *Linear::find(unsigned loop) const {
  const Step *found =
      llvm::find_if(steps, [&](const Step &step) { return step.loop == loop; });
  return found == steps.end() ? nullptr : found;
}

Linear Linear::operator+(const Linear &other) const {
  Linear sum = {offset + other.offset, steps};
  for (const Step &step : other.steps) {
    Step *place = llvm::partition_point(
        sum.steps, [&](const Step &own) { return own.loop < step.loop; });
    if (place == sum.steps.end() || place->loop != step.loop)
      sum.steps.insert(place, step);
    else
      place->stride = place->stride + step.stride;
  }
  llvm::erase_if(sum.steps, [](const Step &step) { return step.stride == 0; });
  return sum;
}

Linear Linear::operator*(const Polynomial &factor) const {
  if (factor == 0)
    return {};
  Linear product = {offset * factor, steps};
  for (Step &step : product.steps)
    step.stride = step.stride * factor;
  return product;
}

Linear Linear::substitute(ArrayRef<Linear> replacements) const {
  Linear result = {offset};
  for (const Step &step : steps) {
    Linear term = replacements[step.loop] * step.stride;
    for (Step &own : term.steps)
      own.group = step.group;
    result = result + term;
  }
  return result;
}

bool act::uses(const Access &access, unsigned loop) {
  return llvm::any_of(access,
                      [&](const Linear &index) { return index.find(loop); });
}

static Linear getIndex(const Shape &extents, unsigned loop) {
  return extents[loop] == 1 ? Linear() : Linear::getLoop(loop);
}

Domain::Domain(const Shape &shape) : extents(shape) {
  for (unsigned loop : llvm::seq<unsigned>(shape.size())) {
    origins.push_back(loop);
    point.push_back(getIndex(extents, loop));
  }
}

SmallVector<Domain, 2> Domain::apply(const Reshaping &change,
                                     Extents &facts) const {
  const auto &[kind, loop, size] = change;
  const Polynomial &extent = extents[loop];
  SmallVector<Domain, 2> parts;
  // The loop becomes `first`, and new loops of `sizes` times `strides`.
  auto add = [&, loop = loop](const Polynomial &first, const Shape &sizes,
                              const Shape &strides) {
    Domain &part = parts.emplace_back(*this);
    part.extents.insert(part.extents.erase(part.extents.begin() + loop),
                        sizes.begin(), sizes.end());
    part.origins.insert(part.origins.begin() + loop, sizes.size() - 1,
                        origins[loop]);
    Access replacements;
    for (unsigned old : llvm::seq<unsigned>(extents.size()))
      replacements.push_back(
          Linear::getLoop(old < loop ? old : old + sizes.size() - 1));
    replacements[loop] = {first};
    for (auto [i, stride] : llvm::enumerate(strides))
      replacements[loop] =
          replacements[loop] + getIndex(part.extents, loop + i) * stride;
    for (Linear &index : part.point)
      index = index.substitute(replacements);
  };

  switch (kind) {
  case Reshaping::Kind::Cut:
    add(0, {size}, {1});
    add(size, {extent - size}, {1});
    break;
  case Reshaping::Kind::Split:
    add(0, {*extent.divideExactly(size), size}, {size, 1});
    break;
  case Reshaping::Kind::Unroll:
    for (int64_t count = *size.getConstant(), first = 0; first < count; ++first)
      add(first, {facts.divide(extent + (count - 1 - first), count)}, {size});
  }
  return parts;
}

//===----------------------------------------------------------------------===//
// Views
//===----------------------------------------------------------------------===//

namespace {
/// Each loop is taken to have a step, since otherwise nothing is accessed.
class Resolver {
public:
  Resolver(const Access &access, const Shape &extents, const Extents &facts)
      : access(access), extents(extents), facts(facts) {}

  Resolution resolve(tensor::ExpandShapeOp op) const;
  Resolution resolve(tensor::CollapseShapeOp op) const;
  Resolution resolve(tensor::InsertSliceOp op) const;

private:
  /// Whether something holds at all points, or at none.
  using Answer = std::variant<bool, Reshaping, Unresolved>;

  /// Returns whether `index` is known to be at least 0 at every point.
  bool isNonNegative(const Linear &index) const;
  /// Returns the least value of `index`, if the signs of its strides are known.
  std::optional<Polynomial> getLeast(const Linear &index) const;
  Answer isAtLeast(const Linear &index, const Polynomial &bound) const;
  /// Answers whether `index` is in `range` of a dimension of `extent`, and
  /// makes it one into that range.
  Answer enter(Linear &index, const Range &range,
               const Polynomial &extent) const;
  /// Leaves `index / base`, and gives `digit` the remainder. The answer is
  /// never false.
  Answer takeDigit(Linear &index, const Polynomial &base, Linear &digit) const;

  const Access &access;
  const Shape &extents;
  const Extents &facts;
};
} // namespace

std::optional<Polynomial> Resolver::getLeast(const Linear &index) const {
  Polynomial least = index.offset;
  for (const Step &step : index.steps) {
    if (facts.isAtMost(0, step.stride))
      continue;
    if (!facts.isAtMost(step.stride, 0))
      return std::nullopt;
    least = least + step.stride * (extents[step.loop] - 1);
  }
  return least;
}

bool Resolver::isNonNegative(const Linear &index) const {
  std::optional<Polynomial> least = getLeast(index);
  return least && facts.isAtMost(0, *least);
}

/// Returns what is at least 0 exactly where `index` is negative.
static Linear complement(const Linear &index) {
  return index * -1 + Linear{-1};
}

Resolver::Answer Resolver::isAtLeast(const Linear &index,
                                     const Polynomial &bound) const {
  Linear excess = index + Linear{0 - bound};
  if (isNonNegative(excess))
    return true;
  if (isNonNegative(complement(excess)))
    return false;

  for (const Step &step : excess.steps) {
    // From the cut on, `rising` is not negative, and before it, it is.
    bool rises = facts.isAtMost(0, step.stride);
    Linear rising = rises ? excess : complement(excess);
    Polynomial stride = rises ? step.stride : 0 - step.stride;
    Linear others = rising + Linear::getLoop(step.loop) * (0 - stride);
    std::optional<Polynomial> least = getLeast(others);
    if (!least)
      continue;
    auto [cut, rest] = (0 - *least).divide(stride);
    if (rest != 0)
      cut = cut + 1;
    const Polynomial &extent = extents[step.loop];
    if (cut != 0 && cut != extent && facts.isAtMost(0, cut) &&
        facts.isAtMost(cut, extent) &&
        isNonNegative(others + Linear{stride * cut}) &&
        isNonNegative(complement(others + Linear{stride * (cut - 1)})))
      return Reshaping{Reshaping::Kind::Cut, step.loop, cut};
  }
  return Unresolved();
}

Resolver::Answer Resolver::enter(Linear &index, const Range &range,
                                 const Polynomial &extent) const {
  // More pieces would each fill too little of a sector.
  constexpr int64_t kMostUnrolled = 4;
  Polynomial offset = facts.get(range.offset), size = facts.get(range.size);
  int64_t stride =
      size == 1 ? 1 : facts.get(range.stride).getConstant().value_or(0);
  if (size == 0)
    return false;
  if (stride < 1)
    return Unresolved();

  Linear inner;
  for (const Step &step : index.steps) {
    std::optional<Polynomial> quotient = step.stride.divideExactly(stride);
    std::optional<int64_t> known = step.stride.getConstant();
    if (!quotient && known &&
        stride / std::gcd(stride, *known % stride) <= kMostUnrolled)
      return Reshaping{Reshaping::Kind::Unroll, step.loop,
                       stride / std::gcd(stride, *known % stride)};
    if (!quotient)
      return Unresolved();
    inner.steps.push_back({step.loop, *quotient});
  }
  Polynomial phase;
  std::tie(inner.offset, phase) = (index.offset - offset).divide(stride);
  if (phase != 0)
    return phase.getConstant() ? Answer(false) : Unresolved();
  index = inner;

  // The tensor's own ends need no proof.
  Answer starts =
      facts.isAtMost(offset + 1, stride) ? true : isAtLeast(inner, 0);
  Answer ends = facts.isAtMost(extent, offset + size * stride)
                    ? true
                    : isAtLeast(inner * -1, 1 - size);
  auto is = [](const Answer &answer, bool truth) {
    const bool *known = std::get_if<bool>(&answer);
    return known && *known == truth;
  };
  return is(starts, true) || is(ends, false) ? ends : starts;
}

Resolution Resolver::resolve(tensor::InsertSliceOp op) const {
  Shape shape = facts.getShape(op);
  llvm::SmallBitVector dropped = op.getDroppedDims();
  Source inside = {op.getSource(), {}};
  std::optional<Resolution> obstacle;
  for (auto [dim, offset, size, stride] : llvm::enumerate(
           op.getMixedOffsets(), op.getMixedSizes(), op.getMixedStrides())) {
    Linear index = access[dim];
    Answer answer = enter(index, {offset, size, stride}, shape[dim]);
    if (const bool *isInside = std::get_if<bool>(&answer);
        isInside && !*isInside)
      return Source{op.getDest(), access};
    if (std::holds_alternative<Unresolved>(answer))
      obstacle = Unresolved();
    else if (auto *change = std::get_if<Reshaping>(&answer);
             change && !obstacle)
      obstacle = *change;
    if (!dropped[dim])
      inside.access.push_back(index);
  }
  return obstacle.value_or(inside);
}

Resolver::Answer Resolver::takeDigit(Linear &index, const Polynomial &base,
                                     Linear &digit) const {
  Linear upper;
  std::tie(upper.offset, digit.offset) = index.offset.divide(base);
  if (!facts.isAtMost(0, digit.offset)) {
    upper.offset = upper.offset - 1;
    digit.offset = digit.offset + base;
  }
  for (const Step &step : index.steps) {
    if (std::optional<Polynomial> quotient = step.stride.divideExactly(base))
      upper.steps.push_back({step.loop, *quotient});
    else
      digit.steps.push_back(step);
  }
  index = upper;
  if (isNonNegative(digit) && isNonNegative(complement(digit) + Linear{base}))
    return true;
  for (const Step &step : digit.steps) {
    std::optional<Polynomial> inner = base.divideExactly(step.stride);
    if (!inner)
      inner = base.divideExactly(0 - step.stride);
    if (inner && extents[step.loop] != *inner) {
      std::optional<Polynomial> outer =
          extents[step.loop].divideExactly(*inner);
      if (outer && facts.isAtMost(0, *outer))
        return Reshaping{Reshaping::Kind::Split, step.loop, *inner};
    }
  }
  return Unresolved();
}

Resolution Resolver::resolve(tensor::CollapseShapeOp op) const {
  Shape shape = facts.getShape(op.getSrc());
  Source source = {op.getSrc(), Access(shape.size())};
  for (auto [whole, group] : llvm::zip(access, op.getReassociationIndices())) {
    Linear index = whole;
    ArrayRef<int64_t> dims = group;
    while (dims.size() > 1 && shape[dims.front()] == 1)
      dims = dims.drop_front();
    for (int64_t dim : llvm::reverse(dims.drop_front())) {
      Answer answer = takeDigit(index, shape[dim], source.access[dim]);
      if (auto *change = std::get_if<Reshaping>(&answer))
        return *change;
      if (std::holds_alternative<Unresolved>(answer))
        return Unresolved();
    }
    source.access[dims.front()] = index;
  }
  return source;
}

Resolution Resolver::resolve(tensor::ExpandShapeOp op) const {
  Shape shape = facts.getShape(op);
  Source source = {op.getSrc(), {}};
  for (ArrayRef<int64_t> group : op.getReassociationIndices()) {
    Linear &index = source.access.emplace_back();
    for (int64_t dim : group)
      index = index * shape[dim] + access[dim];
  }
  return source;
}

Access act::applySlice(OffsetSizeAndStrideOpInterface slice,
                       const llvm::SmallBitVector &dropped,
                       const Access &access, const Extents &facts) {
  Access whole;
  const Linear *next = access.begin();
  for (auto [dim, offset, stride] :
       llvm::enumerate(slice.getMixedOffsets(), slice.getMixedStrides()))
    whole.push_back(Linear{facts.get(offset)} +
                    (dropped[dim] ? Linear() : *next++ * facts.get(stride)));
  return whole;
}

bool act::isView(Operation *op) {
  return isa_and_present<tensor::CastOp, tensor::CollapseShapeOp,
                         tensor::ExpandShapeOp, tensor::ExtractSliceOp,
                         tensor::InsertSliceOp>(op);
}

Resolution act::resolve(Operation *op, const Access &access,
                        const Shape &extents, const Extents &facts) {
  return TypeSwitch<Operation *, Resolution>(op)
      .Case(
          [&](tensor::CastOp cast) { return Source{cast.getSource(), access}; })
      .Case([&](tensor::ExtractSliceOp slice) {
        return Source{slice.getSource(),
                      applySlice(slice, slice.getDroppedDims(), access, facts)};
      })
      .Case<tensor::CollapseShapeOp, tensor::ExpandShapeOp,
            tensor::InsertSliceOp>([&](auto view) {
        return Resolver(access, extents, facts).resolve(view);
      });
}
