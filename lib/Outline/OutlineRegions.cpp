//===- OutlineRegions.cpp -------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The outlining pass: its steps for each block, in order.
//
//===----------------------------------------------------------------------===//

#include "Extraction.h"
#include "Partition.h"
#include "Reorder.h"
#include "Trial.h"
#include "act/Dialect/Act/Transforms/ExtentTracer.h"
#include "act/Dialect/Act/Transforms/Regions.h"
#include "act/Outline/Passes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/RegionKindInterface.h"

namespace mlir::act {
#define GEN_PASS_DEF_OUTLINEREGIONSPASS
#include "act/Outline/Passes.h.inc"
} // namespace mlir::act

using namespace mlir;
using namespace mlir::act;

/// The time to compile a kernel grows faster than its ops. Between two matrix
/// products of a diffusion transformer there are about a hundred.
static constexpr size_t kMaxMembers = 256;

/// With their strides, these fit in the 4,096 bytes of a kernel's parameters.
static constexpr size_t kMaxOperands = 48;

namespace {
class Outliner {
public:
  explicit Outliner(ModuleOp module)
      : symbols(module), firstOp(module.getBody()->begin()),
        trials(module.getContext()->getDialectRegistry()) {}

  /// Outlines from the blocks of `op`, and from those below them.
  void outlineWithin(Operation *op);

  bool hasOutlined() const { return !functions.empty(); }

private:
  void outline(Block &block);
  void traceExtents(Block &block);
  void outline(const Members &members, DenseSet<Operation *> &calls);
  /// Returns null, and changes nothing, if one region cannot hold them.
  func::CallOp replaceByRegion(const Members &members);
  func::FuncOp adopt(func::FuncOp function);
  void report(const Members &members, const Extraction &extraction,
              StringRef name, size_t numKernels);

  SymbolTable symbols;
  Block::iterator firstOp;
  Trials trials;
  Roles roles{trials};
  DenseMap<const Verdict *, func::FuncOp> functions;
};
} // namespace

void Outliner::outlineWithin(Operation *op) {
  // A call could not name its callee from inside an unknown op.
  if (!op->isRegistered() || op->hasTrait<OpTrait::SymbolTable>() ||
      isa<linalg::LinalgOp>(op) || isRegion(op))
    return;
  for (Region &region : op->getRegions()) {
    if (!mayHaveSSADominance(region))
      continue;
    for (Block &block : region) {
      outline(block);
      for (Operation &nested : block)
        outlineWithin(&nested);
    }
  }
}

void Outliner::outline(Block &block) {
  bool computes = false;
  for (Operation &op : block) {
    roles.assign(&op);
    computes |= roles.get(&op) == Role::Compute;
  }
  if (computes) {
    traceExtents(block);
    DenseSet<Operation *> calls;
    for (const Members &members : partition(block, roles))
      outline(members, calls);
    delayEarlyUsers(block, calls);
  }
  // To other blocks, what is left here is the host's.
  for (Operation &op : block)
    if (roles.isMember(&op))
      roles.forget(&op);
}

/// A tensor must not be stored, and its region end, for the sake of its shape.
void Outliner::traceExtents(Block &block) {
  ExtentTracer tracer;
  for (auto dim : llvm::make_early_inc_range(block.getOps<tensor::DimOp>())) {
    bool isOfMember = false;
    roles.forEachInput(dim, [&](Value input) {
      isOfMember |= roles.isMember(input.getDefiningOp());
    });
    auto type = dyn_cast<RankedTensorType>(dim.getSource().getType());
    int64_t index = dim.getConstantIndex().value_or(-1);
    if (!isOfMember || !type || index < 0 || index >= type.getRank())
      continue;
    ImplicitLocOpBuilder builder(dim.getLoc(), dim);
    Operation *before = dim->getPrevNode();
    Value extent = getValueOrCreateConstantIndexOp(
        builder, dim.getLoc(), tracer.trace(builder, dim.getSource(), index));
    for (Operation *op = before->getNextNode(); op != dim;
         op = op->getNextNode())
      roles.assign(op);
    roles.forget(dim);
    IRRewriter(dim).replaceOp(dim, extent);
  }
}

void Outliner::outline(const Members &members, DenseSet<Operation *> &calls) {
  if (llvm::none_of(members, [&](Operation *op) {
        return roles.get(op) == Role::Compute;
      }))
    return;

  if (func::CallOp call = replaceByRegion(members)) {
    calls.insert(call);
    return;
  }

  if (members.size() == 1)
    return;
  const auto *middle = members.begin() + members.size() / 2;
  emitRemark((*middle)->getLoc())
      << "a stretch of " << members.size()
      << " ops is more than one region can hold, and is cut here";
  outline(Members(members.begin(), middle), calls);
  outline(Members(middle, members.end()), calls);
}

func::CallOp Outliner::replaceByRegion(const Members &members) {
  if (members.size() > kMaxMembers)
    return nullptr;
  Extraction extraction(members, roles);
  if (extraction.getInputs().size() + extraction.getOutputs().size() >
      kMaxOperands)
    return nullptr;
  const Verdict &verdict = trials.judge(*extraction.getFunction());
  if (!verdict.refusal.empty())
    return nullptr;

  func::FuncOp &function = functions[&verdict];
  if (!function)
    function = adopt(extraction.getFunction().release());
  report(members, extraction, function.getName(), verdict.numKernels);
  return extraction.replaceByCall(function,
                                  [&](Operation *op) { roles.forget(op); });
}

func::FuncOp Outliner::adopt(func::FuncOp function) {
  function.setName(("region_" + Twine(functions.size() - 1)).str());
  function.setPrivate();
  function->setAttr(kRegionAttrName, UnitAttr::get(function.getContext()));
  symbols.insert(function, firstOp);
  return function;
}

void Outliner::report(const Members &members, const Extraction &extraction,
                      StringRef name, size_t numKernels) {
  llvm::MapVector<OperationName, unsigned> counts;
  for (Operation *op : members)
    ++counts[op->getName()];
  InFlightDiagnostic remark = emitRemark(members.front()->getLoc());
  remark << "outlined ";
  llvm::interleaveComma(counts, remark, [&](const auto &count) {
    remark << count.second << " '" << count.first << "'";
  });
  remark << " into @" << name << ", which is " << numKernels
         << (numKernels == 1 ? " kernel" : " kernels");

  DenseSet<std::pair<OperationName, StringRef>> said;
  auto explain = [&](Operation *op, StringRef side) {
    StringRef reason = roles.getReason(op);
    if (!reason.empty() && said.insert({op->getName(), side}).second)
      remark.attachNote(op->getLoc())
          << "it " << side << " '" << op->getName() << "': " << reason;
  };
  for (Value input : extraction.getInputs())
    explain(input.getDefiningOp(), "starts after");
  for (Value output : extraction.getOutputs())
    roles.forEachUser(output, [&](Operation *op) { explain(op, "stops at"); });
}

namespace {
struct OutlineRegionsPass
    : act::impl::OutlineRegionsPassBase<OutlineRegionsPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    Outliner outliner(module);
    for (auto function : llvm::to_vector(module.getOps<FunctionOpInterface>()))
      outliner.outlineWithin(function);
    if (!outliner.hasOutlined())
      markAllAnalysesPreserved();
  }
};
} // namespace
