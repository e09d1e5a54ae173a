//===- Piece.cpp ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A thread's unit of work in a row-wise kernel.
//
//===----------------------------------------------------------------------===//

#include "Piece.h"

#include "Collectives.h"
#include "Sums.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::act;

/// Returns `total + term`, with one rounding if the term is a product.
static Value addTerm(ImplicitLocOpBuilder &builder, Value total, Value term) {
  if (auto product = term.getDefiningOp<arith::MulFOp>())
    return math::FmaOp::create(builder, product.getLhs(), product.getRhs(),
                               total);
  return arith::AddFOp::create(builder, total, term);
}

Index Piece::canBeVectors(const Layout &layout) {
  return layout.hasVectorRows(kLength);
}

StringRef Piece::describe(bool isVector) {
  return isVector ? "vectors of 8 elements"
                  : "single elements (slower: a row has gaps, or its length, "
                    "stride or address does not suit vectors of 8 elements)";
}

Piece::Piece(const Layout &layout, Mode mode, ArrayRef<Index> row, Index number,
             Index exists)
    : layout(&layout), mode(mode), width(mode == Mode::Elements ? 1 : kLength),
      number(number), exists(exists) {
  Index length = layout.extents.back();
  for (int64_t offset = 0; offset < kLength; offset += width) {
    Index column = number.widen() * kLength + offset;
    accesses.push_back(
        {column,
         exists & (width != 1 ? number < length / kLength : column < length),
         VectorAccess(layout, width).locate(row, column)});
  }
}

void Piece::prefetch(InputFilter filter) const {
  VectorAccess(*layout, width)
      .prefetch(accesses[0].isInside, accesses[0].positions, filter);
}

void Piece::load(InputFilter filter) {
  for (Access &access : accesses)
    VectorAccess(*layout, width)
        .load(access.isInside, access.positions, access.loaded, filter);
}

void Piece::share(const Piece &other) {
  for (auto [own, theirs] : llvm::zip_equal(accesses, other.accesses))
    for (auto [value, shared] : llvm::zip_equal(own.loaded, theirs.loaded))
      value = value ? value : shared;
}

void Piece::forget(ArrayRef<unsigned> positions, Index always) {
  ImplicitLocOpBuilder &builder = number.getBuilder();
  for (Access &access : accesses)
    for (unsigned i : positions)
      if (Value &value = access.loaded[i])
        value = arith::SelectOp::create(builder, always.getValue(), value,
                                        buildZero(builder, value.getType()));
}

void Piece::appendLoaded(Values &values) const {
  for (const Access &access : accesses)
    llvm::copy_if(access.loaded, std::back_inserter(values),
                  [](Value value) { return bool(value); });
}

ValueRange Piece::takeLoaded(const Piece &like, ValueRange values) {
  size_t count = 0;
  for (auto [own, model] : llvm::zip_equal(accesses, like.accesses))
    own.loaded = llvm::map_to_vector(model.loaded, [&](Value value) {
      return value ? values[count++] : value;
    });
  return values.drop_front(count);
}

SmallVector<Values> Piece::evaluate(ArrayRef<Value> known,
                                    ArrayRef<Value> wanted) const {
  SmallVector<Values> lanes;
  for (const Access &access : accesses)
    lanes.append(VectorAccess(*layout, width).unpack(access.loaded));
  for (Values &lane : lanes)
    llvm::append_range(lane, known);
  return layout->kernel->evaluate(number.getBuilder(), lanes, wanted);
}

Values Piece::accumulate(ArrayRef<unsigned> positions, ArrayRef<Value> known,
                         ValueRange totals) const {
  ImplicitLocOpBuilder &builder = number.getBuilder();
  ArrayRef<Statistic> statistics = layout->kernel->getStatistics();
  SmallVector<Values> terms =
      evaluate(known, llvm::map_to_vector(positions, [&](unsigned i) {
                 return statistics[i].term;
               }));
  auto keepIfInside = [&](const Access &access, Value updated, Value old) {
    return arith::SelectOp::create(builder, access.isInside.getValue(), updated,
                                   old);
  };

  Values results;
  for (auto [i, position, total] : llvm::enumerate(positions, totals)) {
    bool isMaximum = statistics[position].isMaximum;
    Value own = terms[0][i];
    for (int64_t lane = 1; lane < kLength; ++lane) {
      Value term = terms[lane][i];
      Value updated = isMaximum ? combine(builder, isMaximum, own, term)
                                : addTerm(builder, own, term);
      own = width == 1 ? keepIfInside(accesses[lane], updated, own) : updated;
    }
    results.push_back(keepIfInside(
        accesses[0], combine(builder, isMaximum, total, own), total));
  }
  return results;
}

bool Piece::storesInPairs(Type type) const {
  return mode == Mode::PairedVectors && type.isF32();
}

void Piece::storeInPairs(const View &view, Index start,
                         ArrayRef<Value> values) const {
  constexpr int64_t kHalf = kLength / 2;
  ImplicitLocOpBuilder &builder = number.getBuilder();
  Index parity = number & 1;
  auto choose = [&, isEven = parity == 0](Value ifEven, Value ifOdd) -> Value {
    return arith::SelectOp::create(builder, isEven.getValue(), ifEven, ifOdd);
  };
  std::array<Values, 2> halves;
  for (auto [low, high] :
       llvm::zip_equal(values.take_front(kHalf), values.take_back(kHalf))) {
    Value theirs = swapInPairs(builder, choose(high, low));
    halves[0].push_back(choose(low, theirs));
    halves[1].push_back(choose(theirs, high));
  }
  // In this form, both stores share a bound and an address in registers.
  Index first = number - parity;
  Index column = (first * kLength + parity * kHalf).widen();
  for (int64_t i : {0, 1}) {
    buildIf(exists & (first < layout->extents.back() / kLength - i), [&] {
      view.store(vector::FromElementsOp::create(
                     builder, VectorType::get(kHalf, values.front().getType()),
                     halves[i]),
                 {start, column + i * kLength},
                 /*isAligned=*/true);
    });
  }
}

void Piece::finish(ArrayRef<Value> known, MutableArrayRef<Value> sums) const {
  ImplicitLocOpBuilder &builder = number.getBuilder();
  const Kernel &kernel = *layout->kernel;
  SmallVector<Values> results = evaluate(known, kernel.getResults());
  auto isAlone = [&](const KernelOperand &output) {
    return output.role != KernelOperand::Role::Output || output.odd ||
           output.even || !storesInPairs(output.getElementType());
  };
  for (size_t i :
       llvm::seq<size_t>(kernel.getNumInputs(), layout->views.size()))
    if (!isAlone(kernel.getOperands()[i]))
      storeInPairs(layout->views[i], accesses[0].positions[i].start,
                   llvm::map_to_vector(results, [&](const Values &lane) {
                     return lane[i - kernel.getNumInputs()];
                   }));

  for (auto [i, access] : llvm::enumerate(accesses)) {
    ArrayRef<Values> own = ArrayRef(results).slice(i * width, width);
    SmallVector<std::pair<Value *, Value>> terms;
    for (auto [which, sum] : llvm::enumerate(kernel.getSums()))
      for (auto [lane, values] : llvm::enumerate(own))
        terms.emplace_back(&sums[which * kLength + i * width + lane],
                           values[sum - kernel.getNumInputs()]);
    Values before =
        llvm::map_to_vector(terms, [](auto term) { return *term.first; });
    Values after = buildIfElse(
        access.isInside,
        [&, &positions = access.positions] {
          VectorAccess(*layout, width).store(own, positions, isAlone);
          return llvm::map_to_vector(terms, [&](auto term) {
            return addTerm(builder, *term.first, term.second);
          });
        },
        before);
    for (auto [term, total] : llvm::zip_equal(terms, after))
      *term.first = total;
  }

  if (SmallVector<unsigned> groups = kernel.getGroupStatistics();
      !groups.empty())
    buildIf(
        accesses[0].isInside &
            (number % (*kernel.getStatistics()[groups[0]].group / kLength) ==
             0),
        [&] {
          layout->storeSummaries(/*ofGroups=*/true, known,
                                 accesses[0].positions);
        });
}

Values Piece::loadPart(const View &view, Index start, Index condition) const {
  ImplicitLocOpBuilder &builder = number.getBuilder();
  Values values;
  for (const Access &access : accesses)
    values.append(buildIfElse(
        access.isInside & condition,
        [&] {
          Value loaded =
              view.load({start, access.column}, width, /*isAligned=*/true);
          return width == 1
                     ? Values{loaded}
                     : Values(vector::ToElementsOp::create(builder, loaded)
                                  .getResults());
        },
        Values(width, buildZero(builder, getElementTypeOrSelf(view.base)))));
  return values;
}

void Piece::storePart(const View &view, Index start,
                      ArrayRef<Value> values) const {
  if (storesInPairs(values.front().getType()))
    return storeInPairs(view, start, values);
  ImplicitLocOpBuilder &builder = number.getBuilder();
  for (size_t i : llvm::seq(accesses.size())) {
    Value stored = values[i];
    if (width != 1)
      stored = vector::FromElementsOp::create(
          builder, VectorType::get(width, stored.getType()), values);
    buildIf(accesses[i].isInside, [&] {
      view.store(stored, {start, accesses[i].column}, /*isAligned=*/true);
    });
  }
}

void Piece::storeResult(const View &view, Index start,
                        ArrayRef<Value> values) const {
  ImplicitLocOpBuilder &builder = number.getBuilder();
  // A part would be added to zero, which clears the sign of another.
  Value zero = buildZero(builder, values.front().getType());
  for (size_t i : llvm::seq(accesses.size()))
    buildIf(accesses[i].isInside, [&] {
      for (int64_t lane : llvm::seq(width))
        storeSum(view,
                 arith::AddFOp::create(builder, zero, values[i * width + lane]),
                 start + (accesses[i].column + lane) * view.strides.back());
    });
}

void act::reduceGroups(const Layout &layout, ArrayRef<Piece> pieces,
                       MutableArrayRef<Value> known) {
  ImplicitLocOpBuilder &builder = layout.extents.front().getBuilder();
  for (unsigned position : layout.kernel->getGroupStatistics()) {
    const Statistic &statistic = layout.kernel->getStatistics()[position];
    Value total = buildZero(builder, statistic.term.getType());
    for (const Piece &piece : pieces)
      total = piece.accumulate(position, known, total).front();
    int64_t numThreads =
        *statistic.group / Piece::kLength / static_cast<int64_t>(pieces.size());
    known[position] =
        reduceAcross(total, /*isMaximum=*/true, Index(builder, numThreads));
  }
}
