//===- Outlining.cpp ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Passes operands and sizes to the function of a kernel.
//
//===----------------------------------------------------------------------===//

#include "Outlining.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::act;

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

/// A kernel with sections has many operands, and leaves out what it can.
static bool passesLoop(const Kernel &kernel, const KernelOperand &operand,
                       unsigned loop) {
  return !kernel.hasSections() || loop + 1 == kernel.getNumLoops() ||
         operand.uses(loop);
}

/// Returns the strides that the function gets with view `i`, in order.
static SmallVector<Index *> getPassedStrides(Layout &layout, size_t i) {
  SmallVector<Index *> strides;
  View &view = layout.views[i];
  for (auto [loop, stride] :
       llvm::enumerate(MutableArrayRef(view.strides).drop_back()))
    if (passesLoop(*layout.kernel, layout.getOperand(i), loop))
      strides.push_back(&stride);
  llvm::append_range(strides, llvm::make_pointer_range(view.outerStrides));
  strides.push_back(&view.strides.back());
  return strides;
}

static Value buildMemref(Value base, Index offset, ArrayRef<Index> sizes,
                         ArrayRef<Index> strides) {
  ImplicitLocOpBuilder &builder = offset.getBuilder();
  SmallVector<int64_t> dynamic(sizes.size(), ShapedType::kDynamic);
  auto type =
      MemRefType::get(dynamic, getElementTypeOrSelf(base),
                      StridedLayoutAttr::get(builder.getContext(),
                                             ShapedType::kDynamic, dynamic));
  auto getValue = [](Index index) { return OpFoldResult(index.getValue()); };
  return memref::ReinterpretCastOp::create(
      builder, type, base, getValue(offset),
      llvm::map_to_vector(sizes, getValue),
      llvm::map_to_vector(strides, getValue));
}

/// No strides describe a part of a tiled buffer. To the runtime, the first
/// operand in one writes all of it, and the others nothing.
static Value buildTiledMemref(const View &view, bool isFirst) {
  const Tiles &tiles = *view.tiles;
  Index zero = tiles.offset.constant(0);
  return isFirst
             ? buildMemref(view.base, tiles.offset, tiles.sizes, tiles.strides)
             : buildMemref(view.base, tiles.offset, zero, zero);
}

/// Builds view `i` as a memref with a dimension for each loop. The runtime lets
/// an output overwrite an input whose view is the same.
static Value buildMemref(Layout &layout, size_t i) {
  ImplicitLocOpBuilder &builder = layout.getBuilder();
  const KernelOperand &operand = layout.getOperand(i);
  const View &view = layout.views[i];
  SmallVector<Index> sizes;
  for (auto [loop, extent] :
       llvm::enumerate(ArrayRef(layout.extents).drop_back()))
    if (passesLoop(*layout.kernel, operand, loop))
      sizes.push_back(extent);
  llvm::append_range(sizes, operand.section
                                ? layout.getSection(*operand.section)
                                : ArrayRef(layout.extents).take_back());
  sizes.back() = sizes.back() / operand.group;
  auto strides = llvm::to_vector_of<Index>(
      llvm::make_pointee_range(getPassedStrides(layout, i)));
  if (view.numParts) {
    sizes.push_back(view.numParts);
    strides.push_back(view.partStride);
  }
  // Different threads may take the same column of two sections, so their views
  // must not be the same.
  sizes.append(operand.section.value_or(0), Index(builder, 1));
  strides.resize(sizes.size(), Index(builder, 0));

  return buildMemref(view.base, view.offset, sizes, strides);
}

int64_t act::countViewBytes(const Kernel &kernel) {
  int64_t numWords = 0;
  for (const KernelOperand &operand : kernel.getOperands()) {
    size_t rank = operand.outerDims.size() + operand.section.value_or(0) +
                  (operand.role == KernelOperand::Role::Sum);
    for (unsigned loop : llvm::seq(kernel.getNumLoops()))
      rank += passesLoop(kernel, operand, loop);
    numWords += 3 + 2 * static_cast<int64_t>(rank);
  }
  return numWords * 8;
}

Values act::outline(FunctionOpInterface function,
                    ArrayRef<const Layout *> layouts,
                    function_ref<void(ArrayRef<Layout>)> body) {
  ImplicitLocOpBuilder &builder = layouts.front()->getBuilder();
  auto inside =
      llvm::to_vector_of<Layout, 1>(llvm::make_pointee_range(layouts));
  SmallVector<std::pair<Layout *, size_t>> operands;
  for (bool areInputs : {true, false})
    for (Layout &layout : inside)
      for (size_t i : llvm::seq(layout.getNumOperands()))
        if (areInputs == (i < layout.kernel->getNumInputs()))
          operands.emplace_back(&layout, i);
  Values memrefs = llvm::map_to_vector(operands, [&](auto operand) {
    auto [layout, i] = operand;
    if (!layout->views[i].tiles)
      return buildMemref(*layout, i);
    return buildTiledMemref(layout->views[i],
                            isFirstInTiles(layouts, layout - inside.data(), i));
  });

  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(&function.front());
  // Strides that are one value outside stay one, so that rows are located once.
  DenseMap<Value, Value> strides;
  for (auto [memref, operand] : llvm::zip_equal(memrefs, operands)) {
    auto [layout, i] = operand;
    auto metadata = memref::ExtractStridedMetadataOp::create(builder, memref);
    layout->views[i].base = metadata.getBaseBuffer();
    if (layout->views[i].tiles)
      continue;
    layout->views[i].offset = {builder, metadata.getOffset()};
    for (auto [loop, stride] : llvm::enumerate(layout->views[i].strides))
      if (!passesLoop(*layout->kernel, layout->getOperand(i), loop))
        stride = {builder, 0};
    for (auto [stride, value] :
         llvm::zip(getPassedStrides(*layout, i), metadata.getStrides()))
      if (!getConstantIntValue(stride->getValue()))
        *stride = {builder, strides.try_emplace(*stride, value).first->second};
  }
  body(inside);
  return captureArguments(function, memrefs);
}

void act::annotate(Operation *launch, ArrayRef<const Layout *> layouts,
                   const Twine &description, bool startsEarly) {
  int64_t numInputs = 0, numOperands = 0;
  for (const Layout *layout : layouts) {
    numInputs += layout->kernel->getNumInputs();
    numOperands += static_cast<int64_t>(layout->getNumOperands());
  }
  launch->setAttr(ActDialect::LaunchAttrHelper::getNameStr(),
                  LaunchAttr::get(launch->getContext(), numInputs,
                                  numOperands - numInputs, description.str(),
                                  startsEarly));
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
