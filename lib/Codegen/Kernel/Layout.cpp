//===- Layout.cpp ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Where a kernel's operands lie in memory.
//
//===----------------------------------------------------------------------===//

#include "Layout.h"

#include "act/Dialect/Act/IR/Formats.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::act;

//===----------------------------------------------------------------------===//
// View
//===----------------------------------------------------------------------===//

using Part = KernelOperand::Part;

namespace {
/// Finds where memrefs lie. Views of one memref get the same values for what
/// they have in common, so that a kernel computes with those once.
class Locator {
public:
  struct Strided {
    Value base;
    Index offset;
    SmallVector<Index> sizes, strides;
  };

  explicit Locator(ImplicitLocOpBuilder &builder) : builder(builder) {}

  Strided locate(Value memref, Part part = Part::Matrix);
  View getView(const KernelOperand &operand);

private:
  Strided locateTiled(TiledViewOp view, Part part);
  Index get(OpFoldResult number) const {
    std::optional<int64_t> constant = getConstantIntValue(number);
    return constant ? Index(builder, *constant)
                    : Index(builder, cast<Value>(number));
  }

  ImplicitLocOpBuilder &builder;
  DenseMap<std::pair<Value, Part>, Strided> memrefs;
  DenseMap<std::pair<Value, void *>, Index> products;
};
} // namespace

Locator::Strided Locator::locateTiled(TiledViewOp view, Part part) {
  Index zero(builder, 0);
  Strided own = part == Part::Matrix ? locate(view.getTiles())
                                     : Strided{{}, zero, {}, {}};
  own.sizes = llvm::map_to_vector(view.getMixedSizes(),
                                  [&](OpFoldResult size) { return get(size); });
  own.strides.resize(own.sizes.size() - 2, zero);
  own.strides.append(
      {zero + (part == Part::Row), zero + (part == Part::Column)});
  return own;
}

Locator::Strided Locator::locate(Value memref, Part part) {
  if (auto found = memrefs.find({memref, part}); found != memrefs.end())
    return found->second;
  Strided own;
  if (auto view = memref.getDefiningOp<ExtractViewOp>()) {
    Strided whole = locate(view.getSource(), part);
    Window window = view.getWindow();
    own = {whole.base, whole.offset, {}, {}};
    for (auto [offset, stride] : llvm::zip_equal(window.offsets, whole.strides))
      own.offset = own.offset + get(offset) * stride;
    for (auto [dim, size, step] :
         llvm::zip_equal(window.dims, window.sizes, window.strides)) {
      Index &stride = products[{whole.strides[dim], step.getOpaqueValue()}];
      stride = stride ? stride : whole.strides[dim] * get(step);
      own.sizes.push_back(get(size));
      own.strides.push_back(stride);
    }
  } else if (auto tiled = memref.getDefiningOp<TiledViewOp>()) {
    own = locateTiled(tiled, part);
  } else {
    auto metadata = memref::ExtractStridedMetadataOp::create(builder, memref);
    own = {metadata.getBaseBuffer(), get(metadata.getOffset()), {}, {}};
    for (auto [dim, stride] : llvm::enumerate(metadata.getStrides())) {
      own.sizes.push_back(
          get(builder.createOrFold<memref::DimOp>(memref, dim)));
      own.strides.push_back(get(stride));
    }
  }
  return memrefs[{memref, part}] = own;
}

View Locator::getView(const KernelOperand &operand) {
  Strided memory =
      operand.memref ? locate(operand.memref, operand.part)
                     : Strided{{}, Index(builder, 0), {}, {Index(builder, 1)}};
  auto getStride = [&](ArrayRef<unsigned> dims) {
    Index stride(builder, 0);
    for (unsigned dim : dims)
      stride = stride + memory.strides[dim];
    return stride;
  };
  View view{memory.base, memory.offset,
            llvm::map_to_vector(operand.dims, getStride)};
  view.combiner = operand.combiner;
  view.outerStrides = llvm::map_to_vector<0>(operand.outerDims, getStride);
  if (operand.tiledRow && operand.part == Part::Matrix) {
    TiledViewOp tiled = TiledViewOp::find(operand.memref);
    Strided buffer = locate(tiled.getTiles());
    SmallVector<Index> extents = locate(tiled).sizes;
    view.tiles = std::make_shared<Tiles>(
        Tiles{tiled.getTiles(), tiled.getLayout(), extents,
              ceilDiv(extents.back(), ScaleTile::kColumns), buffer.offset,
              buffer.sizes, buffer.strides});
  }
  return view;
}

View View::get(ImplicitLocOpBuilder &builder, const KernelOperand &operand) {
  return Locator(builder).getView(operand);
}

Index View::getAddress() const {
  ImplicitLocOpBuilder &builder = offset.getBuilder();
  Value pointer = memref::ExtractAlignedPointerAsIndexOp::create(builder, base);
  return Index(builder, pointer) +
         offset * (getElementTypeOrSelf(base).getIntOrFloatBitWidth() / 8);
}

Index View::locate(ArrayRef<unsigned> loops,
                   ArrayRef<Index> coordinates) const {
  Index position = offset.constant(0);
  for (auto [loop, coordinate] : llvm::zip_equal(loops, coordinates))
    position = position + coordinate.widen() * strides[loop];
  return position;
}

std::pair<Value, Value> View::getWindow(Position position,
                                        int64_t width) const {
  ImplicitLocOpBuilder &builder = offset.getBuilder();
  Index column = position.column ? position.column.widen() : Index(builder, 0);
  Value window = memref::ReinterpretCastOp::create(
      builder, base, OpFoldResult((offset + position.start).getValue()),
      ArrayRef{getAsOpFoldResult((column + width).getValue())},
      ArrayRef<OpFoldResult>{builder.getIndexAttr(1)});
  return {window, column};
}

static llvm::MaybeAlign getAlignment(VectorType type, int64_t alignment) {
  int64_t bytes = type.getNumElements() * type.getElementTypeBitWidth() / 8;
  return llvm::MaybeAlign(std::min(bytes, alignment));
}

Value View::load(Position position, int64_t width, int64_t alignment) const {
  if (!base)
    return position.start.widen() + offset;
  ImplicitLocOpBuilder &builder = offset.getBuilder();
  auto [window, index] = getWindow(position, width);
  if (width == 1)
    return memref::LoadOp::create(builder, window, index);
  auto type = VectorType::get(width, getElementTypeOrSelf(base));
  return vector::LoadOp::create(builder, type, window, index,
                                /*nontemporal=*/false,
                                getAlignment(type, alignment));
}

void View::store(Value value, Position position, int64_t alignment) const {
  ImplicitLocOpBuilder &builder = offset.getBuilder();
  auto type = dyn_cast<VectorType>(value.getType());
  auto [window, index] = getWindow(position, type ? type.getNumElements() : 1);
  if (type)
    vector::StoreOp::create(builder, value, window, index,
                            /*nontemporal=*/false,
                            getAlignment(type, alignment));
  else
    memref::StoreOp::create(builder, value, window, index);
}

void View::prefetch(Position position) const {
  constexpr uint32_t kOuterCache = 1;
  auto [window, index] = getWindow(position, 1);
  memref::PrefetchOp::create(offset.getBuilder(), window, index,
                             /*isWrite=*/false, kOuterCache,
                             /*isDataCache=*/true);
}

//===----------------------------------------------------------------------===//
// Layout
//===----------------------------------------------------------------------===//

Layout::Layout(ImplicitLocOpBuilder &builder, const Kernel &kernel)
    : kernel(&kernel), extents(kernel.getNumLoops(), Index(builder, 1)) {
  Locator locator(builder);
  for (const KernelOperand &operand : llvm::concat<const KernelOperand>(
           kernel.getOperands(), kernel.getIndices()))
    views.push_back(locator.getView(operand));

  // The launch checks have shown a loop's extents equal; a constant is best.
  KernelOp op = kernel.getOp();
  SmallVector<Index> all(op.getNumLoops());
  for (OpOperand &operand : op->getOpOperands())
    for (auto [index, size] :
         llvm::zip_equal(op.getMap(operand).getResults(),
                         locator.locate(operand.get()).sizes))
      if (auto loop = dyn_cast<AffineDimExpr>(index))
        if (Index &extent = all[loop.getPosition()];
            !extent || !getConstantIntValue(extent.getValue()))
          extent = size;
  for (auto [loop, extent] : llvm::enumerate(all))
    if (std::optional<unsigned> own = kernel.findLoop(loop))
      extents[*own] = extent;

  for (unsigned i :
       llvm::seq(kernel.hasSections() ? kernel.getNumSections() : 0)) {
    sections.push_back(llvm::map_to_vector(
        op.getSectionLoops(i), [&](unsigned loop) { return all[loop]; }));
    lengths.push_back(getProduct(builder, sections.back()));
    extents.back() =
        i == 0 ? lengths.back() : max(extents.back(), lengths.back());
  }
  clearUnitStrides();
}

void Layout::clearUnitStrides() {
  for (auto [loop, extent] : llvm::enumerate(ArrayRef(extents).drop_back())) {
    Index isUnit = extent == 1;
    DenseMap<Value, Index> cleared;
    for (View &view : views) {
      Index &stride = cleared[view.strides[loop]];
      stride = stride ? stride
                      : select(isUnit, extent.constant(0), view.strides[loop]);
      view.strides[loop] = stride;
    }
  }
}

static void exchange(Index &first, Index &second, Index condition) {
  std::tie(first, second) = std::pair(select(condition, second, first),
                                      select(condition, first, second));
}

void Layout::exchangeLoops(size_t first, size_t second, Index condition) {
  exchange(extents[first], extents[second], condition);
  for (View &view : views)
    exchange(view.strides[first], view.strides[second], condition);
}

void Layout::sortLoops() {
  const View &leader = views[kernel->getNumInputs()];
  SmallVector<Index> keys;
  for (auto [extent, stride] : llvm::zip_equal(extents, leader.strides))
    keys.push_back(select(extent == 1, extent.constant(INT64_MAX),
                          max(stride, stride.constant(0) - stride)));

  // An insertion sort, unrolled, that puts the largest key first.
  for (size_t end = 1; end < keys.size(); ++end) {
    for (size_t loop = end; loop > 0; --loop) {
      Index mustSwap = keys[loop - 1] < keys[loop];
      exchange(keys[loop - 1], keys[loop], mustSwap);
      exchangeLoops(loop - 1, loop, mustSwap);
    }
  }
}

void Layout::mergeLoops() {
  Index &length = extents.back();
  Index isMerged = Index::getBool(getBuilder(), true);
  for (size_t loop : llvm::reverse(llvm::seq(extents.size() - 1))) {
    for (const View &view : views)
      isMerged =
          isMerged & (view.strides[loop] == view.strides.back() * length);
    length = select(isMerged, length * extents[loop], length);
    extents[loop] = select(isMerged, length.constant(1), extents[loop]);
  }
}

void Layout::mergeSections() {
  for (auto [section, loops] : llvm::enumerate(sections)) {
    Index &length = loops.back();
    Index isMerged = Index::getBool(getBuilder(), true);
    for (size_t loop : llvm::reverse(llvm::seq(loops.size() - 1))) {
      for (auto [i, view] : llvm::enumerate(views))
        if (getOperand(i).section == section)
          isMerged = isMerged &
                     Index::getBool(getBuilder(), getOperand(i).group == 1) &
                     (view.outerStrides[loop] == view.strides.back() * length);
      length = select(isMerged, length * loops[loop], length);
      loops[loop] = select(isMerged, length.constant(1), loops[loop]);
      for (auto [i, view] : llvm::enumerate(views))
        if (getOperand(i).section == section)
          view.outerStrides[loop] =
              select(isMerged, length.constant(0), view.outerStrides[loop]);
    }
  }
}

void Layout::optimize() {
  // Sorting moves loops of extent 1 to the front, where they stop no merge.
  sortLoops();
  mergeLoops();
  clearUnitStrides();
}

Index Layout::getNumPoints() const { return getProduct(getBuilder(), extents); }

Index Layout::getNumRows() const {
  return getProduct(getBuilder(), ArrayRef(extents).drop_back());
}

SmallVector<Index> Layout::locate(ArrayRef<Index> coordinates) const {
  auto loops = llvm::to_vector(llvm::seq<unsigned>(coordinates.size()));
  return llvm::map_to_vector(
      views, [&](const View &view) { return view.locate(loops, coordinates); });
}

Index Layout::isLive(Index token, ArrayRef<Index> row) const {
  unsigned counts = kernel->getLiveRows()->counts;
  Value count =
      arith::IndexCastOp::create(getBuilder(), getBuilder().getIndexType(),
                                 views[counts].load(row[counts]));
  return token.widen() < Index(getBuilder(), count);
}

void Layout::storeSummaries(std::optional<unsigned> section,
                            ArrayRef<Value> statistics,
                            ArrayRef<Position> positions,
                            ArrayRef<Value> inputs) const {
  // A summary may overwrite an input of another, so all are computed first.
  SmallVector<std::pair<size_t, Value>> summaries;
  for (auto [i, operand] : llvm::enumerate(kernel->getOperands())) {
    if (operand.role != KernelOperand::Role::Summary ||
        (operand.group != 1) != section.has_value() ||
        !operand.isIn(section.value_or(0)))
      continue;
    Values lane(inputs);
    for (unsigned input :
         llvm::seq<unsigned>(lane.size(), kernel->getNumInputs()))
      lane.push_back(kernel->needsInput(kernel->getResult(i), input)
                         ? views[input].load(positions[input])
                         : Value());
    llvm::append_range(lane, statistics);
    for (size_t index : llvm::seq(getNumOperands(), views.size()))
      lane.push_back(views[index].load(positions[index]));
    summaries.emplace_back(
        i, kernel->evaluate(getBuilder(), lane, kernel->getResult(i))[0][0]);
  }
  for (auto [i, summary] : summaries) {
    Position position = positions[i];
    if (std::optional<unsigned> row = getOperand(i).tiledRow) {
      auto getIndex = [&](size_t index) {
        index += getNumOperands();
        return Index(getBuilder(), views[index].load(positions[index]));
      };
      Index number = getIndex(*row);
      position.start =
          position.start + views[i].tiles->locate(number, getIndex(*row + 1));
    }
    views[i].store(summary, position);
  }
}

static int64_t getDenseStride(const KernelOperand &operand, bool asPairs) {
  if (operand.dims.back().empty())
    return 0;
  return asPairs && (operand.odd || operand.even) ? 2 : 1;
}

Layout Layout::withDenseRows(bool asPairs) const {
  Layout dense = *this;
  for (auto [operand, view] : llvm::zip(kernel->getOperands(), dense.views))
    if (!operand.hasGroups())
      view.strides.back() = {getBuilder(), getDenseStride(operand, asPairs)};
  return dense;
}

Index Layout::hasDenseRows(size_t i, bool asPairs) const {
  const KernelOperand &operand = kernel->getOperands()[i];
  const View &view = views[i];
  if (operand.hasGroups())
    return Index::getBool(getBuilder(), true);
  if (!asPairs || !operand.even)
    return view.strides.back() == getDenseStride(operand, asPairs);
  const View &even = views[*operand.even];
  Index follows = view.offset == even.offset + 1;
  for (auto [own, other] : llvm::zip_equal(view.strides, even.strides))
    follows = follows & (own == other);
  for (auto [own, other] :
       llvm::zip_equal(view.outerStrides, even.outerStrides))
    follows = follows & (own == other);
  return follows;
}

Index Layout::hasDenseRows(bool asPairs) const {
  Index isDense = Index::getBool(getBuilder(), true);
  for (size_t i : llvm::seq(getNumOperands()))
    isDense = isDense & hasDenseRows(i, asPairs);
  return isDense;
}

Index Layout::startsAligned(size_t i, size_t loop, int64_t width,
                            int64_t bytes) const {
  const KernelOperand &operand = kernel->getOperands()[i];
  const View &view = views[i];
  if (operand.role == KernelOperand::Role::Sum || operand.even ||
      !(operand.hasColumns() || operand.isPacked()))
    return Index::getBool(getBuilder(), true);
  Index rowStrides(getBuilder(), 0);
  for (auto [other, stride] : llvm::enumerate(view.strides))
    if (other != loop)
      rowStrides = rowStrides | stride;
  for (Index stride : view.outerStrides)
    rowStrides = rowStrides | stride;
  int64_t alignment =
      std::min(width / operand.group * operand.getPitchBytes(), bytes);
  return ((view.getAddress() | rowStrides * operand.getElementBytes()) &
          (alignment - 1)) == 0;
}
