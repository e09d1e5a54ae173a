//===- Kernel.cpp ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Reads a kernel off a linalg.generic.
//
//===----------------------------------------------------------------------===//

#include "Kernel.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::act;
using Role = KernelOperand::Role;

bool KernelOperand::usesAllLoops() const {
  return llvm::none_of(dims,
                       [](ArrayRef<unsigned> used) { return used.empty(); });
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

OpOperand *act::getSumTerm(linalg::GenericOp op, OpOperand &sum) {
  BlockArgument previous = op.getMatchingBlockArgument(&sum);
  auto add =
      op.getMatchingYieldValue(&sum)->get().getDefiningOp<arith::AddFOp>();
  if (!add || !add->hasOneUse() || !previous.hasOneUse() ||
      *previous.user_begin() != add)
    return nullptr;
  return add.getLhs() == previous ? &add.getRhsMutable() : &add.getLhsMutable();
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

FailureOr<Kernel> Kernel::analyze(linalg::GenericOp op) {
  auto refuse = [&]() -> LogicalResult {
    return emitError(op.getLoc())
           << "this linalg op is not a kernel; run --act-fuse-kernels and "
              "--act-bufferize-results first";
  };
  if (!op.hasPureBufferSemantics() || op.hasIndexSemantics() ||
      op.getNumDpsInits() == 0)
    return refuse();

  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  SmallVector<unsigned> loops =
      llvm::filter_to_vector(llvm::seq(op.getNumLoops()),
                             [&](unsigned loop) { return extents[loop] != 1; });

  Kernel kernel;
  kernel.op = op;
  kernel.numInputs = op.getNumDpsInputs();
  for (OpOperand &use : op->getOpOperands()) {
    auto type = dyn_cast<MemRefType>(use.get().getType());
    if (!type || !type.isStrided() || !isa<FloatType>(type.getElementType()) ||
        type.getElementTypeBitWidth() % 8 != 0)
      return refuse();
    KernelOperand operand{use.get(), Role::Input, {}, {}, {}};
    operand.dims.resize(std::max<size_t>(loops.size(), 1));
    for (auto [dim, index] :
         llvm::enumerate(op.getMatchingIndexingMap(&use).getResults())) {
      auto loop = dyn_cast<AffineDimExpr>(index);
      if (!loop && index != 0)
        return refuse();
      if (auto *found =
              loop ? llvm::find(loops, loop.getPosition()) : loops.end();
          found != loops.end())
        operand.dims[found - loops.begin()].push_back(dim);
    }

    if (op.isDpsInit(&use)) {
      bool isSum = op.payloadUsesValueFromOperand(&use);
      OpOperand *result =
          isSum ? getSumTerm(op, use) : op.getMatchingYieldValue(&use);
      if (!result || (!isSum && !loops.empty() && !operand.usesAllLoops()))
        return refuse();
      operand.role = isSum ? Role::Sum : Role::Output;
      kernel.results.push_back(result->get());
    }
    kernel.operands.push_back(std::move(operand));
  }
  pairInterleaved(kernel.operands);
  return kernel;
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

SmallVector<Value> Kernel::evaluate(ImplicitLocOpBuilder &builder,
                                    ValueRange inputs, int64_t width) const {
  auto widen = [&](Value value) -> Value {
    if (width == 1 || isa<VectorType>(value.getType()))
      return value;
    return vector::BroadcastOp::create(
        builder, VectorType::get(width, value.getType()), value);
  };

  IRMapping mapping;
  mapping.map(op.getRegionInputArgs(), inputs);
  SmallVector<Operation *> additions =
      llvm::map_to_vector(getSums(), [&](unsigned sum) {
        return getSumTerm(op, op->getOpOperand(sum))->getOwner();
      });
  for (Operation &nested : op.getBody()->without_terminator()) {
    if (llvm::is_contained(additions, &nested))
      continue;
    // What depends on no vector stays scalar.
    if (llvm::none_of(nested.getOperands(), [&](Value operand) {
          return isa<VectorType>(mapping.lookupOrDefault(operand).getType());
        })) {
      builder.clone(nested, mapping);
      continue;
    }
    SmallVector<Value> operands =
        llvm::map_to_vector(nested.getOperands(), [&](Value operand) {
          return widen(mapping.lookupOrDefault(operand));
        });
    Operation *copy = builder.clone(nested, mapping);
    copy->setOperands(operands);
    for (Value result : copy->getResults())
      result.setType(VectorType::get(width, result.getType()));
  }
  return llvm::map_to_vector(results, [&](Value result) {
    return widen(mapping.lookupOrDefault(result));
  });
}
