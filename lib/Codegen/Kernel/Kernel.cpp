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

using namespace mlir;
using namespace mlir::act;
using Role = KernelOperand::Role;

bool KernelOperand::usesAllLoops() const {
  return group == 1 && llvm::none_of(dims, [](ArrayRef<unsigned> used) {
           return used.empty();
         });
}

bool KernelOperand::usesNoLoop() const {
  return llvm::all_of(dims,
                      [](ArrayRef<unsigned> used) { return used.empty(); });
}

Type KernelOperand::getElementType() const {
  return getElementTypeOrSelf(memref);
}

int64_t KernelOperand::getElementBytes() const {
  return getElementType().getIntOrFloatBitWidth() / 8;
}

/// Returns whether `operand` is every other element of a memref's last
/// dimension, from `offset` on, and if so that memref.
static Value getInterleavedSource(const KernelOperand &operand,
                                  int64_t offset) {
  auto view = operand.memref.getDefiningOp<memref::SubViewOp>();
  if (!view || view.getType().getRank() == 0 ||
      !llvm::equal(operand.dims.back(),
                   ArrayRef<unsigned>(view.getType().getRank() - 1)) ||
      !isConstantIntValue(view.getMixedStrides().back(), 2) ||
      !isConstantIntValue(view.getMixedOffsets().back(), offset))
    return nullptr;
  return view.getSource();
}

/// Pairs the operands that look interleaved. The launch checks that they are.
static void pairInterleaved(MutableArrayRef<KernelOperand> operands) {
  for (auto [i, even] : llvm::enumerate(operands)) {
    Value source = getInterleavedSource(even, 0);
    for (auto [j, odd] : llvm::enumerate(operands)) {
      if (!source || even.odd || odd.even || odd.role != even.role ||
          odd.dims != even.dims || getInterleavedSource(odd, 1) != source)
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

KernelOperand Kernel::describe(OpOperand &use) const {
  KernelOperand operand{use.get(), Role::Input, {}, {}, {}};
  operand.dims.resize(std::max<size_t>(loops.size(), 1));
  AffineMap map = op.getMap(use);
  operand.group = getGroupSize(map);
  for (auto [dim, index] : llvm::enumerate(map.getResults())) {
    if (getGroupSize(index) != 1)
      operand.dims.back().push_back(dim);
    else if (auto plain = dyn_cast<AffineDimExpr>(index))
      if (std::optional<unsigned> loop = findLoop(plain.getPosition()))
        operand.dims[*loop].push_back(dim);
  }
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
    : op(op), rowWise(op.isRowWise()), numInputs(op.getNumDpsInputs()),
      arguments(op.getBody()->args_begin(), op.getBody()->args_end()) {
  SmallVector<int64_t> extents = op.getStaticExtents();
  loops = llvm::filter_to_vector(llvm::seq(op.getNumLoops()), [&](unsigned i) {
    return extents[i] != 1 || (rowWise && i + 1 == extents.size());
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
    statistics.push_back(
        {reduction.getTerm(), Combiner(reduction), reduction.getGroup()});
    arguments.push_back(reduction);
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
  for (KernelOperand &operand : turned.operands)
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

DenseSet<Value> Kernel::getSlice(ArrayRef<Value> wanted) const {
  DenseSet<Value> slice(wanted.begin(), wanted.end());
  for (Operation &nested : llvm::reverse(*op.getBody()))
    if (!isa<ReduceOp>(nested) &&
        llvm::any_of(nested.getResults(),
                     [&](Value result) { return slice.contains(result); }))
      slice.insert_range(nested.getOperands());
  return slice;
}

SmallVector<SmallVector<unsigned>> Kernel::getRounds() const {
  // Each goes as late as it can, so that its terms are not held for long.
  SmallVector<SmallVector<unsigned>> rounds;
  SmallVector<unsigned> roundsAfter(statistics.size(), 0);
  for (unsigned i : llvm::reverse(llvm::seq<unsigned>(statistics.size()))) {
    if (statistics[i].group)
      continue;
    rounds.resize(std::max<size_t>(rounds.size(), roundsAfter[i] + 1));
    rounds[roundsAfter[i]].push_back(i);
    DenseSet<Value> slice = getSlice(statistics[i].term);
    for (unsigned earlier : llvm::seq(i))
      if (slice.contains(arguments[numInputs + earlier]))
        roundsAfter[earlier] =
            std::max(roundsAfter[earlier], roundsAfter[i] + 1);
  }
  std::reverse(rounds.begin(), rounds.end());
  return rounds;
}

bool Kernel::needsInput(unsigned position, unsigned input) const {
  return getSlice(statistics[position].term).contains(arguments[input]);
}

SmallVector<unsigned> Kernel::getGroupStatistics() const {
  return llvm::filter_to_vector(
      llvm::seq<unsigned>(statistics.size()),
      [&](unsigned i) { return statistics[i].group.has_value(); });
}

SmallVector<SmallVector<Value>>
Kernel::evaluate(ImplicitLocOpBuilder &builder,
                 ArrayRef<SmallVector<Value>> lanes, ArrayRef<Value> wanted,
                 int64_t width) const {
  DenseSet<Value> slice = getSlice(wanted);
  SmallVector<Operation *> needed;
  for (Operation &nested : *op.getBody())
    if (!isa<ReduceOp>(nested) &&
        llvm::any_of(nested.getResults(),
                     [&](Value result) { return slice.contains(result); }))
      needed.push_back(&nested);

  SmallVector<SmallVector<Value>> values;
  IRMapping previous;
  for (ArrayRef<Value> lane : lanes) {
    IRMapping mapping;
    for (auto [argument, value] : llvm::zip(arguments, lane))
      if (argument && slice.contains(argument))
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
      return widen(builder, mapping.lookupOrDefault(value), width);
    }));
    previous = std::move(mapping);
  }
  return values;
}
