//===- KernelReader.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Reads a kernel off its generics.
//
//===----------------------------------------------------------------------===//

#include "Kernel.h"
#include "act/Codegen/Passes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::act;
using Role = KernelOperand::Role;

int64_t act::getGroupSize(AffineExpr index) {
  auto division = dyn_cast<AffineBinaryOpExpr>(index);
  if (!division || division.getKind() != AffineExprKind::FloorDiv ||
      !isa<AffineDimExpr>(division.getLHS()))
    return 1;
  auto size = dyn_cast<AffineConstantExpr>(division.getRHS());
  return size && size.getValue() >= kLeastGroup &&
                 llvm::isPowerOf2_64(size.getValue())
             ? size.getValue()
             : 1;
}

int64_t act::getGroupSize(AffineMap map) {
  return map.getNumResults() == 0 ? 1 : getGroupSize(map.getResults().back());
}

OpOperand *act::getTerm(linalg::GenericOp op, OpOperand &init) {
  BlockArgument previous = op.getMatchingBlockArgument(&init);
  Operation *combiner = op.getMatchingYieldValue(&init)->get().getDefiningOp();
  if (!isa_and_present<arith::AddFOp, arith::MaximumFOp>(combiner) ||
      !combiner->hasOneUse() || !previous.hasOneUse() ||
      *previous.user_begin() != combiner)
    return nullptr;
  return &combiner->getOpOperand(combiner->getOperand(0) == previous);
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

SmallVector<linalg::GenericOp> Kernel::getMembers(linalg::GenericOp op) {
  Attribute number = op->getAttr(kRowKernelAttrName);
  if (!number)
    return {op};
  return llvm::filter_to_vector(op->getBlock()->getOps<linalg::GenericOp>(),
                                [&](linalg::GenericOp other) {
                                  return other->getAttr(kRowKernelAttrName) ==
                                         number;
                                });
}

bool Kernel::isRowWise(linalg::GenericOp op) {
  return op->hasAttr(kRowKernelAttrName) || op->hasAttr(kLiveRowsAttrName) ||
         llvm::any_of(op.getIndexingMapsArray(),
                      [](AffineMap map) { return getGroupSize(map) != 1; });
}

namespace mlir::act {
class KernelReader {
public:
  explicit KernelReader(linalg::GenericOp op) {
    kernel.ops = Kernel::getMembers(op);
  }

  FailureOr<Kernel> read();

private:
  LogicalResult refuse() const {
    return emitError(kernel.getOp().getLoc())
           << "this linalg op is not a kernel; run --act-fuse-kernels and "
              "--act-bufferize-results first";
  }

  FailureOr<KernelOperand> describe(Value memref, Role role,
                                    AffineMap map) const;
  LogicalResult readInputs(linalg::GenericOp op);
  LogicalResult readInit(linalg::GenericOp op, OpOperand &init);
  LogicalResult readStatistic(linalg::GenericOp op, OpOperand &init);
  LogicalResult addWritten(FailureOr<KernelOperand> operand, Value result);
  LogicalResult readLiveRows();

  const Statistic *findStatistic(Value buffer) const {
    const Statistic *found =
        llvm::find_if(kernel.statistics,
                      [&](const Statistic &s) { return s.buffer == buffer; });
    return found == kernel.statistics.end() ? nullptr : found;
  }

  Kernel kernel;
  unsigned numAllLoops = 0;
  /// Those of the generics' loops that are the kernel's.
  SmallVector<unsigned> loops;
  SmallVector<KernelOperand> written;
  /// The arguments of the body that stand for each statistic.
  SmallVector<std::pair<Value, unsigned>> statisticArguments;
};
} // namespace mlir::act

FailureOr<KernelOperand> KernelReader::describe(Value memref, Role role,
                                                AffineMap map) const {
  auto type = dyn_cast<MemRefType>(memref.getType());
  if (!type || !type.isStrided() || !type.getElementType().isIntOrFloat() ||
      type.getElementTypeBitWidth() % 8 != 0)
    return refuse();
  KernelOperand operand{memref, role, {}, {}, {}};
  operand.dims.resize(std::max<size_t>(loops.size(), 1));
  for (auto [dim, index] : llvm::enumerate(map.getResults())) {
    if (int64_t group = getGroupSize(index); group != 1) {
      if (dim + 1 != map.getNumResults() ||
          !index.isFunctionOfDim(numAllLoops - 1))
        return emitError(kernel.getOp().getLoc())
               << "an index may be divided into groups only if it is the last "
                  "loop, in an operand's last dimension";
      operand.group = group;
      operand.dims.back().push_back(dim);
      continue;
    }
    auto loop = dyn_cast<AffineDimExpr>(index);
    if (!loop && index != 0)
      return refuse();
    if (const auto *found =
            loop ? llvm::find(loops, loop.getPosition()) : loops.end();
        found != loops.end())
      operand.dims[found - loops.begin()].push_back(dim);
  }
  return operand;
}

LogicalResult KernelReader::readInputs(linalg::GenericOp op) {
  for (OpOperand *use : op.getDpsInputOperands()) {
    Value argument = op.getMatchingBlockArgument(use);
    if (const Statistic *statistic = findStatistic(use->get())) {
      statisticArguments.emplace_back(argument,
                                      statistic - kernel.statistics.begin());
      continue;
    }
    FailureOr<KernelOperand> input =
        describe(use->get(), Role::Input, op.getMatchingIndexingMap(use));
    if (failed(input))
      return failure();
    auto *same =
        llvm::find_if(kernel.operands, [&](const KernelOperand &other) {
          return other.memref == input->memref && other.dims == input->dims &&
                 other.group == input->group;
        });
    kernel.arguments.emplace_back(argument, same - kernel.operands.begin());
    if (same == kernel.operands.end())
      kernel.operands.push_back(*input);
  }
  return success();
}

LogicalResult KernelReader::addWritten(FailureOr<KernelOperand> operand,
                                       Value result) {
  if (failed(operand))
    return failure();
  written.push_back(*operand);
  kernel.results.push_back(result);
  return success();
}

LogicalResult KernelReader::readStatistic(linalg::GenericOp op,
                                          OpOperand &init) {
  // A warp's worth of elements, at eight a thread.
  constexpr int64_t kLargestGroup = 256;
  OpOperand *term = getTerm(op, init);
  AffineMap map = op.getMatchingIndexingMap(&init);
  int64_t group = getGroupSize(map);
  if (!term || !op->hasAttr(kRowKernelAttrName))
    return refuse();
  if (group > kLargestGroup)
    return emitError(op.getLoc())
           << "groups of " << group << " are too large; the most is "
           << kLargestGroup;
  Value argument = op.getMatchingBlockArgument(&init);
  statisticArguments.emplace_back(argument, kernel.statistics.size());
  kernel.statistics.push_back(
      {term->get(), isa<arith::MaximumFOp>(term->getOwner()),
       group == 1 ? std::nullopt : std::optional(group), init.get()});
  if (llvm::all_of(init.get().getUsers(), [&](Operation *user) {
        return isa<linalg::FillOp, memref::DeallocOp, memref::DimOp>(user) ||
               llvm::is_contained(kernel.ops, user);
      }))
    return success();
  return addWritten(describe(init.get(), Role::Summary, map), argument);
}

LogicalResult KernelReader::readInit(linalg::GenericOp op, OpOperand &init) {
  AffineMap map = op.getMatchingIndexingMap(&init);
  Value yielded = op.getMatchingYieldValue(&init)->get();
  bool isReduced = op.payloadUsesValueFromOperand(&init);
  if (op->hasAttr(kStatisticsAttrName)) {
    if (isReduced)
      return readStatistic(op, init);
    const Statistic *source = op.getInputs().empty()
                                  ? nullptr
                                  : findStatistic(op.getInputs().front());
    if (!source)
      return refuse();
    // Its last loop, if it has that one, counts groups or has one step.
    AffineExpr last = getAffineDimExpr(numAllLoops - 1, op.getContext());
    map = map.replace(last,
                      source->group ? last.floorDiv(*source->group) : last * 0,
                      numAllLoops, 0);
    return addWritten(describe(init.get(), Role::Summary, map), yielded);
  }

  if (isReduced) {
    OpOperand *term = getTerm(op, init);
    if (!term || !isa<arith::AddFOp>(term->getOwner()))
      return refuse();
    return addWritten(describe(init.get(), Role::Sum, map), term->get());
  }
  if (failed(addWritten(describe(init.get(), Role::Output, map), yielded)))
    return failure();
  return loops.empty() || written.back().usesAllLoops() ? success() : refuse();
}

LogicalResult KernelReader::readLiveRows() {
  Attribute mark = kernel.getOp()->getAttr(kLiveRowsAttrName);
  if (llvm::any_of(kernel.ops, [&](linalg::GenericOp op) {
        return op->getAttr(kLiveRowsAttrName) != mark;
      }))
    return refuse();
  if (!mark)
    return success();

  auto position = dyn_cast<IntegerAttr>(mark);
  Block *block = kernel.getOp()->getBlock();
  Value counts;
  if (position && position.getValue().ult(block->getNumArguments()))
    counts = block->getArgument(position.getValue().getZExtValue());
  auto type = counts ? dyn_cast<MemRefType>(counts.getType()) : nullptr;
  if (!type || type.getRank() != 1 || !type.getElementType().isInteger(32))
    return emitError(kernel.getOp().getLoc())
           << "'" << kLiveRowsAttrName
           << "' must be the position of an argument of rank 1 that holds i32";

  constexpr unsigned kExpertLoop = 0, kTokenLoop = 1;
  if (numAllLoops <= kTokenLoop + 1)
    return refuse();
  FailureOr<KernelOperand> input = describe(
      counts, Role::Input,
      AffineMap::get(numAllLoops, 0,
                     getAffineDimExpr(kExpertLoop, counts.getContext())));
  if (failed(input))
    return failure();
  kernel.liveRows = {static_cast<unsigned>(kernel.operands.size()),
                     std::nullopt};
  if (auto *found = llvm::find(loops, kTokenLoop); found != loops.end())
    kernel.liveRows->tokenLoop = found - loops.begin();
  kernel.operands.push_back(*input);
  return success();
}

FailureOr<Kernel> KernelReader::read() {
  SmallVector<int64_t> extents = kernel.ops.front().getStaticLoopRanges();
  numAllLoops = extents.size();
  if (numAllLoops == 0 && kernel.isRowWise())
    return refuse();
  loops = llvm::filter_to_vector(llvm::seq(numAllLoops), [&](unsigned loop) {
    return extents[loop] != 1 ||
           (loop + 1 == numAllLoops && kernel.isRowWise());
  });

  for (linalg::GenericOp op : kernel.ops) {
    if (!op.hasPureBufferSemantics() || op.hasIndexSemantics() ||
        op.getNumDpsInits() == 0)
      return refuse();
    if (failed(readInputs(op)))
      return failure();
    for (OpOperand &init : op.getDpsInitsMutable())
      if (failed(readInit(op, init)))
        return failure();
  }
  if (written.empty())
    return refuse();
  if (failed(readLiveRows()))
    return failure();

  kernel.numInputs = kernel.operands.size();
  for (auto [argument, position] : statisticArguments)
    kernel.arguments.emplace_back(argument, kernel.numInputs + position);
  kernel.operands.append(written);
  pairInterleaved(kernel.operands);
  return std::move(kernel);
}

FailureOr<Kernel> Kernel::analyze(linalg::GenericOp op) {
  return KernelReader(op).read();
}
