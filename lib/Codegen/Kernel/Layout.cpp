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

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::act;

//===----------------------------------------------------------------------===//
// View
//===----------------------------------------------------------------------===//

View View::get(ImplicitLocOpBuilder &builder, const KernelOperand &operand) {
  auto metadata =
      memref::ExtractStridedMetadataOp::create(builder, operand.memref);
  View view{metadata.getBaseBuffer(), Index(builder, metadata.getOffset()), {}};
  view.combiner = operand.combiner;
  for (ArrayRef<unsigned> dims : operand.dims) {
    Index stride(builder, 0);
    for (unsigned dim : dims)
      stride = stride + Index(builder, metadata.getStrides()[dim]);
    view.strides.push_back(stride);
  }
  return view;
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
  SmallVector<bool> isStatic(extents.size(), false);
  for (const KernelOperand &operand : kernel.getOperands()) {
    views.push_back(View::get(builder, operand));
    auto type = cast<MemRefType>(operand.memref.getType());
    for (auto [loop, dims] : llvm::enumerate(operand.dims)) {
      if (operand.group != 1 && loop + 1 == extents.size())
        continue;
      for (unsigned dim : dims) {
        // The launch checks have shown the extents equal; a constant is best.
        if (!isStatic[loop])
          extents[loop] = {builder, builder.createOrFold<memref::DimOp>(
                                        operand.memref, dim)};
        isStatic[loop] |= !type.isDynamicDim(dim);
      }
    }
  }
  clearUnitStrides();
}

void Layout::clearUnitStrides() {
  for (auto [loop, extent] : llvm::enumerate(ArrayRef(extents).drop_back())) {
    Index isUnit = extent == 1;
    for (View &view : views)
      view.strides[loop] =
          select(isUnit, extent.constant(0), view.strides[loop]);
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

void Layout::storeSummaries(bool ofGroups, ArrayRef<Value> statistics,
                            ArrayRef<Position> positions) const {
  Values lane(kernel->getNumInputs());
  llvm::append_range(lane, statistics);
  for (auto [i, operand] : llvm::enumerate(kernel->getOperands()))
    if (operand.role == KernelOperand::Role::Summary &&
        (operand.group != 1) == ofGroups)
      views[i].store(
          kernel->evaluate(getBuilder(), lane, kernel->getResult(i))[0][0],
          positions[i]);
}

static int64_t getDenseStride(const KernelOperand &operand, bool asPairs) {
  if (operand.dims.back().empty())
    return 0;
  return asPairs && (operand.odd || operand.even) ? 2 : 1;
}

Layout Layout::withDenseRows(bool asPairs) const {
  Layout dense = *this;
  for (auto [operand, view] :
       llvm::zip_equal(kernel->getOperands(), dense.views))
    if (operand.group == 1)
      view.strides.back() = {getBuilder(), getDenseStride(operand, asPairs)};
  return dense;
}

Index Layout::hasDenseRows(size_t i, bool asPairs) const {
  const KernelOperand &operand = kernel->getOperands()[i];
  const View &view = views[i];
  if (operand.group != 1)
    return Index::getBool(getBuilder(), true);
  if (!asPairs || !operand.even)
    return view.strides.back() == getDenseStride(operand, asPairs);
  const View &even = views[*operand.even];
  Index follows = view.offset == even.offset + 1;
  for (auto [own, other] : llvm::zip_equal(view.strides, even.strides))
    follows = follows & (own == other);
  return follows;
}

Index Layout::hasDenseRows(bool asPairs) const {
  Index isDense = Index::getBool(getBuilder(), true);
  for (size_t i : llvm::seq(views.size()))
    isDense = isDense & hasDenseRows(i, asPairs);
  return isDense;
}

Index Layout::startsAligned(size_t i, size_t loop, int64_t width,
                            int64_t bytes) const {
  const KernelOperand &operand = kernel->getOperands()[i];
  const View &view = views[i];
  if (operand.role == KernelOperand::Role::Sum || operand.even ||
      !operand.hasColumns())
    return Index::getBool(getBuilder(), true);
  Index rowStrides(getBuilder(), 0);
  for (auto [other, stride] : llvm::enumerate(view.strides))
    if (other != loop)
      rowStrides = rowStrides | stride;
  int64_t alignment = std::min(width * operand.getPitchBytes(), bytes);
  return ((view.getAddress() | rowStrides * operand.getElementBytes()) &
          (alignment - 1)) == 0;
}

/// Makes the values that `function` takes from outside its first arguments, and
/// returns them. Constants and float arithmetic, which the launcher has no way
/// to pass, are copied in instead.
static Values captureArguments(FunctionOpInterface function, ValueRange first) {
  Region &region = function.getFunctionBody();
  SetVector<Value> captured(first.begin(), first.end());
  region.walk([&](Operation *op) {
    for (Value operand : op->getOperands())
      if (!region.isAncestor(operand.getParentRegion()))
        captured.insert(operand);
  });

  Values operands;
  OpBuilder builder(function.getContext());
  while (!captured.empty()) {
    Value value = captured.front();
    captured.erase(captured.begin());
    Operation *producer = value.getDefiningOp();
    Value inside;
    if (producer && (producer->hasTrait<OpTrait::ConstantLike>() ||
                     isa<FloatType>(value.getType()))) {
      builder.setInsertionPointToStart(&region.front());
      inside = builder.clone(*producer)->getResult(0);
      captured.insert_range(producer->getOperands());
    } else if (auto *known = llvm::find(operands, value);
               known != operands.end()) {
      inside = region.getArgument(known - operands.begin());
    } else {
      inside = region.insertArgument(operands.size(), value.getType(),
                                     value.getLoc());
      operands.push_back(value);
    }
    replaceAllUsesInRegionWith(value, inside, region);
  }
  function.setFunctionTypeAttr(TypeAttr::get(
      builder.getFunctionType(ValueRange(operands).getTypes(), {})));
  return operands;
}

Values Layout::outline(FunctionOpInterface function,
                       function_ref<void(const Layout &)> body) const {
  ImplicitLocOpBuilder &builder = getBuilder();
  Values memrefs;
  for (auto [operand, view] : llvm::zip_equal(kernel->getOperands(), views)) {
    SmallVector<OpFoldResult> sizes;
    SmallVector<OpFoldResult> strides;
    for (auto [extent, stride] : llvm::zip_equal(extents, view.strides)) {
      sizes.push_back(extent.getValue());
      strides.push_back(stride.getValue());
    }
    sizes.back() = (extents.back() / operand.group).getValue();
    if (view.numParts) {
      sizes.push_back(view.numParts.getValue());
      strides.push_back(view.partStride.getValue());
    }
    SmallVector<int64_t> dynamic(sizes.size(), ShapedType::kDynamic);
    auto type =
        MemRefType::get(dynamic, getElementTypeOrSelf(view.base),
                        StridedLayoutAttr::get(builder.getContext(),
                                               ShapedType::kDynamic, dynamic));
    memrefs.push_back(memref::ReinterpretCastOp::create(
        builder, type, view.base, OpFoldResult(view.offset.getValue()), sizes,
        strides));
  }

  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(&function.front());
  Layout inside = *this;
  for (auto [memref, view] : llvm::zip_equal(memrefs, inside.views)) {
    auto metadata = memref::ExtractStridedMetadataOp::create(builder, memref);
    view.base = metadata.getBaseBuffer();
    view.offset = {builder, metadata.getOffset()};
    for (auto [stride, value] : llvm::zip(view.strides, metadata.getStrides()))
      if (!getConstantIntValue(stride.getValue()))
        stride = {builder, value};
  }
  body(inside);
  return captureArguments(function, memrefs);
}

void Layout::annotate(Operation *launch, const Twine &description,
                      bool startsEarly) const {
  int64_t numInputs = kernel->getNumInputs();
  launch->setAttr(
      ActDialect::LaunchAttrHelper::getNameStr(),
      LaunchAttr::get(launch->getContext(), numInputs,
                      static_cast<int64_t>(views.size()) - numInputs,
                      description.str(), startsEarly));
}

std::string act::getKernelName(Operation *op, const Twine &variant) {
  // PTX repeats a kernel's name for each of its parameters.
  constexpr size_t kMaxStemBytes = 128;
  StringRef stem = op->getParentOfType<FunctionOpInterface>().getName();
  std::string name = (stem.take_front(kMaxStemBytes) + "_" + variant).str();
  std::replace_if(
      name.begin(), name.end(), [](char c) { return !llvm::isAlnum(c); }, '_');
  return llvm::isAlpha(name.front()) ? name : "kernel_" + name;
}
