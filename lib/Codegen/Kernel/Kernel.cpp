//===- Kernel.cpp ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Answers questions about a kernel, and builds its body.
//
//===----------------------------------------------------------------------===//

#include "Kernel.h"

#include "Widening.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::act;
using Role = KernelOperand::Role;

static bool isUnused(ArrayRef<unsigned> dims) { return dims.empty(); }

bool KernelOperand::usesAllLoops() const {
  return group == 1 && llvm::none_of(dims, isUnused) &&
         llvm::none_of(outerDims, isUnused);
}

bool KernelOperand::usesNoLoop() const {
  return llvm::all_of(dims, isUnused) && !spansLoops();
}

Type KernelOperand::getElementType() const {
  return getElementTypeOrSelf(memref);
}

int64_t KernelOperand::getElementBytes() const {
  return getElementType().getIntOrFloatBitWidth() / 8;
}

/// Returns whether `odd` has the element after each of `even`'s, which has
/// every other element of a memref.
static bool lookInterleaved(const KernelOperand &even,
                            const KernelOperand &odd) {
  auto first = even.memref.getDefiningOp<ExtractViewOp>();
  auto second = odd.memref.getDefiningOp<ExtractViewOp>();
  if (!first || !second || first.getSource() != second.getSource() ||
      std::tie(even.role, even.dims, even.outerDims, even.section) !=
          std::tie(odd.role, odd.dims, odd.outerDims, odd.section) ||
      !even.hasColumns() || even.dims.back().size() != 1)
    return false;
  Window a = first.getWindow(), b = second.getWindow();
  OpFoldResult start = a.offsets.pop_back_val(),
               next = b.offsets.pop_back_val();
  if (std::tie(a.offsets, a.dims, a.sizes, a.strides) !=
      std::tie(b.offsets, b.dims, b.sizes, b.strides))
    return false;

  // The pairs lie along the last dimension, or are all of it.
  ArrayRef<int64_t> shape =
      cast<ShapedType>(first.getSource().getType()).getShape();
  unsigned column = even.dims.back().front();
  size_t fromEnd = shape.size() - 1 - a.dims[column];
  if (fromEnd > 1 ||
      !isConstantIntValue(a.strides[column], fromEnd == 0 ? 2 : 1) ||
      (fromEnd == 1 && shape.back() != 2))
    return false;
  if (std::optional<int64_t> known = getConstantIntValue(start))
    return isConstantIntValue(next, *known + 1);
  auto sum = isa<Value>(next) ? cast<Value>(next).getDefiningOp<arith::AddIOp>()
                              : nullptr;
  return sum && sum.getLhs() == cast<Value>(start) &&
         isOneInteger(sum.getRhs());
}

/// Pairs the operands that look interleaved. The launch checks that they are.
static void pairInterleaved(MutableArrayRef<KernelOperand> operands) {
  for (auto [i, even] : llvm::enumerate(operands)) {
    for (auto [j, odd] : llvm::enumerate(operands)) {
      if (even.odd || even.even || odd.odd || odd.even ||
          !lookInterleaved(even, odd))
        continue;
      even.odd = j;
      odd.even = i;
    }
  }
}

FailureOr<SmallVector<KernelOp>> Kernel::findAll(func::FuncOp function) {
  SmallVector<KernelOp> kernels;
  for (Operation &op : function.getOps()) {
    auto kernel = dyn_cast<KernelOp>(op);
    if (kernel ? kernel.getNumResults() != 0 : isa<linalg::LinalgOp>(op))
      return emitError(op.getLoc())
             << "this op is no kernel on memrefs; run --act-fuse-kernels and "
                "--act-bufferize-results first";
    if (!kernel)
      continue;
    for (OpOperand &output : kernel.getOutputsMutable())
      if (kernel.getReduction(output) &&
          !output.get().getDefiningOp<memref::AllocOp>())
        return emitError(op.getLoc())
               << "a reduced output must be a temporary, from memref.alloc";
    kernels.push_back(kernel);
  }
  return kernels;
}

KernelOperand Kernel::describe(Value memref, AffineMap map) const {
  KernelOperand operand{memref, Role::Input, {}, {}, {}};
  operand.dims.resize(std::max<size_t>(loops.size(), 1));
  operand.group = getGroupSize(map);
  SmallVector<unsigned> columns;
  operand.section = hasSections() ? op.findSection(map) : std::nullopt;
  if (operand.section) {
    columns = op.getSectionLoops(*operand.section);
    operand.outerDims.resize(columns.size() - 1);
  }
  for (auto [dim, index] : llvm::enumerate(map.getResults())) {
    auto plain = dyn_cast<AffineDimExpr>(index);
    const unsigned *column =
        plain ? llvm::find(columns, plain.getPosition()) : columns.end();
    if (getGroupSize(index) != 1 ||
        (column != columns.end() && *column == columns.back()))
      operand.dims.back().push_back(dim);
    else if (column != columns.end())
      operand.outerDims[column - columns.begin()].push_back(dim);
    else if (std::optional<unsigned> loop =
                 plain ? findLoop(plain.getPosition()) : std::nullopt)
      operand.dims[*loop].push_back(dim);
  }
  return operand;
}

KernelOperand Kernel::describe(OpOperand &use) const {
  KernelOperand operand = describe(use.get(), op.getMap(use));
  if (ReduceOp reduction =
          op.isDpsInit(&use) ? op.getReduction(use) : nullptr) {
    operand.role = Role::Sum;
    operand.combiner = Combiner(reduction);
  } else if (op.isDpsInit(&use)) {
    operand.role = op.isSummary(use) ? Role::Summary : Role::Output;
  }
  return operand;
}

Kernel::Kernel(KernelOp op)
    : op(op), rowWise(op.isRowWise()), withinRows(op.sumsWithinRows()),
      numInputs(op.getNumDpsInputs()),
      arguments(op.getBody()->args_begin(), op.getBody()->args_end()) {
  SmallVector<int64_t> extents = op.getStaticExtents();
  loops = llvm::filter_to_vector(llvm::seq(op.getNumLoops()), [&](unsigned i) {
    return rowWise && i >= op.getNumRowLoops() ? i + 1 == extents.size()
                                               : extents[i] != 1;
  });
  for (OpOperand &use : op->getOpOperands())
    operands.push_back(describe(use));
  pairInterleaved(operands);
  for (OpOperand &output : op.getOutputsMutable()) {
    ReduceOp reduction = op.getReduction(output);
    results.push_back(reduction ? reduction.getTerm() : op.getYielded(output));
  }
  if (op.getCounts())
    liveRows = {numInputs - 1, findLoop(KernelOp::kTokenLoop)};

  arguments.resize(numInputs);
  for (ReduceOp reduction : op.getBody()->getOps<ReduceOp>()) {
    if (reduction.getScope() == ReductionScope::Output)
      continue;
    statistics.push_back({reduction.getTerm(), Combiner(reduction),
                          reduction.getGroup(),
                          static_cast<unsigned>(reduction.getSection()),
                          reduction.getCondition()});
    arguments.push_back(reduction);
  }
  findPhases();
  for (IndexOp index : op.getBody()->getOps<IndexOp>()) {
    indices.push_back(describe(
        nullptr,
        AffineMap::get(op.getNumLoops(), 0,
                       getAffineDimExpr(index.getLoop(), op.getContext()))));
    arguments.push_back(index);
  }
  for (KernelOperand &output : operands) {
    if (!TiledViewOp::find(output.memref))
      continue;
    output.tiledRow = indices.size();
    for (auto part : {KernelOperand::Part::Row, KernelOperand::Part::Column}) {
      indices.emplace_back(output).part = part;
      arguments.push_back(nullptr);
    }
  }
}

std::optional<unsigned> Kernel::findLoop(int64_t opLoop) const {
  const unsigned *found = llvm::find(loops, opLoop);
  if (found == loops.end())
    return std::nullopt;
  return found - loops.begin();
}

Kernel Kernel::withLastLoop(unsigned loop) const {
  Kernel turned = *this;
  for (KernelOperand &operand :
       llvm::concat<KernelOperand>(turned.operands, turned.indices))
    std::swap(operand.dims[loop], operand.dims.back());
  return turned;
}

SmallVector<unsigned> Kernel::getSums() const {
  return llvm::filter_to_vector(
      llvm::seq<unsigned>(operands.size()),
      [&](unsigned i) { return operands[i].role == Role::Sum; });
}

int64_t Kernel::getWidestPitch() const {
  int64_t widest = 0;
  for (const KernelOperand &operand : operands)
    if (operand.usesAllLoops() && operand.role != Role::Sum)
      widest = std::max(widest, operand.getPitchBytes());
  return widest ? widest : operands.back().getPitchBytes();
}

int64_t Kernel::getInputBytes(InputFilter filter) const {
  int64_t bytes = 0;
  for (const KernelOperand &input : getOperands().take_front(numInputs))
    bytes += filter(input) ? input.getElementBytes() : 0;
  return bytes;
}

DenseSet<Value> Kernel::getSlice(ArrayRef<Value> wanted,
                                 ArrayRef<Value> lane) const {
  DenseSet<Value> slice(wanted.begin(), wanted.end()), given;
  for (auto [argument, value] : llvm::zip(arguments, lane))
    if (value)
      given.insert(argument);
  for (Operation &nested : llvm::reverse(*op.getBody()))
    if (!isa<ReduceOp>(nested) &&
        llvm::any_of(nested.getResults(), [&](Value result) {
          return slice.contains(result) && !given.contains(result);
        }))
      slice.insert_range(nested.getOperands());
  return slice;
}

Value Kernel::findOnlyColumn(unsigned position) const {
  const Statistic &statistic = statistics[position];
  auto choice = statistic.term.getDefiningOp<arith::SelectOp>();
  auto test =
      choice ? choice.getCondition().getDefiningOp<arith::CmpIOp>() : nullptr;
  if (!test || test.getPredicate() != arith::CmpIPredicate::eq ||
      hasSections() || !statistic.combiner.isSum() ||
      !matchPattern(choice.getFalseValue(), m_PosZeroFloat()))
    return nullptr;
  for (unsigned side : {0, 1}) {
    auto cast = test.getOperand(side).getDefiningOp<arith::IndexCastOp>();
    auto index = cast ? cast.getIn().getDefiningOp<IndexOp>() : nullptr;
    Value column = test.getOperand(1 - side);
    DenseSet<Value> slice = getSlice(column);
    auto varies = [&](const KernelOperand &operand, unsigned argument) {
      return !operand.dims.back().empty() &&
             slice.contains(arguments[argument]);
    };
    if (index && index.getLoop() == loops.back() &&
        column.getType().isInteger(64) &&
        llvm::none_of(llvm::seq(numInputs),
                      [&](unsigned i) { return varies(operands[i], i); }) &&
        llvm::none_of(llvm::seq<unsigned>(indices.size()),
                      [&](unsigned i) {
                        return varies(indices[i],
                                      numInputs + statistics.size() + i);
                      }) &&
        getGroupStatistics().empty())
      return column;
  }
  return nullptr;
}

SmallVector<unsigned>
Kernel::getGroupStatistics(std::optional<unsigned> section) const {
  return llvm::filter_to_vector(
      llvm::seq<unsigned>(statistics.size()), [&](unsigned i) {
        return statistics[i].group &&
               statistics[i].section == section.value_or(statistics[i].section);
      });
}

SmallVector<Value> Kernel::getResults(unsigned section) const {
  SmallVector<Value> own = results;
  for (auto [output, result] :
       llvm::zip_equal(getOperands().drop_front(numInputs), own))
    if (output.role == Role::Summary || !output.isIn(section))
      result = nullptr;
  return own;
}

bool Kernel::onlyStoresStatistics() const {
  SmallVector<Value> others;
  for (auto [output, value] :
       llvm::zip_equal(getOperands().drop_front(numInputs),
                       op.getBody()->back().getOperands()))
    if (output.role != Role::Summary) {
      auto sum = value.getDefiningOp<ReduceOp>();
      others.push_back(output.role == Role::Sum ? sum.getTerm() : value);
    }
  return phases.size() == 1 && phases.front().rounds.size() == 1 &&
         llvm::none_of(getSlice(others), [](Value value) {
           return value.getDefiningOp<ReduceOp>();
         });
}

bool Kernel::writesColumns(unsigned section) const {
  return llvm::any_of(
      getOperands().drop_front(numInputs), [&](const KernelOperand &output) {
        return output.isIn(section) &&
               (output.role != Role::Summary || output.group != 1);
      });
}

SmallVector<SmallVector<Value>>
Kernel::evaluate(ImplicitLocOpBuilder &builder,
                 ArrayRef<SmallVector<Value>> lanes, ArrayRef<Value> wanted,
                 int64_t width) const {
  if (lanes.empty())
    return {};
  DenseSet<Value> slice = getSlice(wanted, lanes.front()), missing = slice;
  for (auto [argument, value] : llvm::zip(arguments, lanes.front()))
    if (value)
      missing.erase(argument);
  SmallVector<Operation *> needed;
  for (Operation &nested : *op.getBody())
    if (!isa<ReduceOp, IndexOp>(nested) &&
        llvm::any_of(nested.getResults(),
                     [&](Value result) { return missing.contains(result); }))
      needed.push_back(&nested);

  SmallVector<SmallVector<Value>> values;
  IRMapping previous;
  for (ArrayRef<Value> lane : lanes) {
    IRMapping mapping;
    for (auto [argument, value] : llvm::zip(arguments, lane))
      if (value && slice.contains(argument))
        mapping.map(argument, value);
    for (Operation *op : needed) {
      // What the lanes have in common is built once.
      if (values.empty() || llvm::any_of(op->getOperands(), [&](Value operand) {
            return mapping.lookupOrNull(operand) !=
                   previous.lookupOrNull(operand);
          })) {
        cloneWide(builder, *op, mapping, width);
        continue;
      }
      for (Value result : op->getResults())
        mapping.map(result, previous.lookup(result));
    }
    values.push_back(llvm::map_to_vector(wanted, [&](Value value) {
      return value ? widen(builder, mapping.lookupOrDefault(value), width)
                   : value;
    }));
    previous = std::move(mapping);
  }
  return values;
}
