//===- Loader.cpp ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Brings a thread's inputs to where its schedule keeps them.
//
//===----------------------------------------------------------------------===//

#include "Loader.h"

#include "Reductions.h"
#include "Staging.h"
#include "Transposition.h"
#include "VectorAccess.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::act;

Loader::Loader(const Thread &thread, Row any)
    : thread(thread), any(std::move(any)) {
  const std::optional<LiveRows> &live = thread.kernel.getLiveRows();
  for (unsigned i : llvm::seq(thread.kernel.getNumInputs())) {
    const KernelOperand &input = thread.getOperand(i);
    if (thread.getLength(input) == 0 || (live && i == live->counts))
      continue;
    Inputs &inputs = thread.isInvariant(input) ? invariant : varying;
    // Unless the rows are dense, a launch may have reordered the loops.
    if (input.usesNoLoop() ||
        (thread.isDense() && input.dims.back().empty() && !input.spansLoops()))
      inputs.scalars.push_back(i);
    else if (thread.isStaged(input))
      inputs.staged.push_back(i);
    else if (thread.schedule.getAccess() == AccessKind::Transposed &&
             input.usesAllLoops())
      inputs.transposed.push_back(i);
    else if (thread.getStorage(input) == StorageKind::Reread)
      inputs.reread.push_back(i);
    else
      inputs.direct.push_back(i);
  }
}

void Loader::load(Row &row, const Inputs &inputs) const {
  // With more stages, the registers are taken throughout the loop anyway.
  bool orZeros = thread.prefetchesInLoop();
  Vector *first = nullptr;
  for (Vector &vector : row.vectors) {
    // Where a section's first vector does not exist, none of its others does.
    if (!first || first->section != vector.section)
      loadVector(thread, row, *(first = &vector), inputs.scalars);
    for (unsigned i : inputs.scalars)
      vector.inputs[i] = first->inputs[i];
    loadVector(thread, row, vector, inputs.direct, orZeros);
  }
}

/// ptxas predicates the few loads of one section, and moves them with their
/// uses ahead of the branch around another's. The thread would then wait for
/// memory twice. No use moves into a branch around all of them.
void Loader::loadTogether(Row &row) const {
  Index isAnyInside = Index::getBool(thread.builder, false);
  for (const Vector &vector : row.vectors)
    isAnyInside = isAnyInside | vector.isInside;
  SmallVector<Value *> places;
  auto loadAll = [&] {
    load(row, varying);
    for (Vector &vector : row.vectors)
      for (Value &input : vector.inputs)
        if (input)
          places.push_back(&input);
    return llvm::to_vector(llvm::make_pointee_range(places));
  };
  for (auto [i, value] : llvm::enumerate(loadOrZeros(isAnyInside, loadAll)))
    *places[i] = value;
}

Index Loader::startCopies(ArrayRef<Row> rows, const Inputs &inputs) const {
  // The lanes must have read what these slots held.
  if (thread.schedule.loopsOverRows() || thread.rereads() ||
      thread.schedule.getTeam() == TeamKind::Tile)
    syncWarp(thread.builder);
  Index hasRest = Index::getBool(thread.builder, false);
  for (const Row &row : rows)
    for (unsigned i : inputs.staged)
      hasRest = hasRest | InputSlot(thread, row, i).startCopy();
  // nvgpu's op for this cannot be parsed back unless it has operands.
  NVVM::CpAsyncCommitGroupOp::create(thread.builder);
  // ptxas keeps what is uniform in uniform registers only if it knows that the
  // warp stays together.
  return thread.isShifted() ? isAnyInWarp(hasRest) : hasRest;
}

void Loader::loadRests(ArrayRef<Row> rows, const Inputs &inputs) const {
  for (const Row &row : rows)
    for (unsigned i : inputs.staged)
      InputSlot(thread, row, i).loadRest();
}

void Loader::requestInvariants() {
  if (!invariant.staged.empty())
    startCopies(any, invariant);
  load(any, invariant);
}

void Loader::request(Rows &rows) const {
  // Under one branch, ptxas skips the rests and does not predicate each load.
  if (thread.schedule.getAsyncCopy())
    return buildIf(startCopies(rows, varying),
                   [&] { loadRests(rows, varying); });
  for (Row &row : rows) {
    if (thread.prefetchesInLoop() && thread.kernel.getNumSections() > 1)
      loadTogether(row);
    else
      load(row, varying);
  }
  if (!varying.transposed.empty())
    loadTransposed(thread, rows, varying.transposed);
}

/// Returns whether `input` is a part of another input of `kernel`.
static bool isPartOfInput(const Kernel &kernel, const KernelOperand &input) {
  auto view = input.memref.getDefiningOp<ExtractViewOp>();
  return view &&
         llvm::is_contained(kernel.getOp().getInputs(), view.getSource());
}

void Loader::prefetch(const Row &row, const Inputs &inputs) const {
  // Single elements would take a request each.
  if (!thread.isDense())
    return;
  for (const Vector &vector : row.vectors) {
    buildIf(vector.isInside, [&] {
      for (unsigned i : llvm::concat<const unsigned>(
               inputs.direct, inputs.staged, inputs.reread)) {
        const KernelOperand &input = thread.getOperand(i);
        if (input.isIn(vector.section) && !isPartOfInput(thread.kernel, input))
          thread.layout.views[i].prefetch(
              locate(thread, row, i, vector.column));
      }
    });
  }
}

void Loader::prefetchInvariants() const { prefetch(any, invariant); }

void Loader::prefetch(const Rows &rows) const {
  for (const Row &row : rows)
    prefetch(row, varying);
}

void Loader::wait(int64_t numPending) const {
  NVVM::CpAsyncWaitGroupOp::create(thread.builder, numPending);
  syncWarp(thread.builder);
}

void Loader::unstage(Row &row, const Inputs &inputs) const {
  for (unsigned i : inputs.staged) {
    bool stays = thread.getStorage(thread.getOperand(i)) == StorageKind::Shared;
    if (stays && !thread.isShifted())
      continue;
    InputSlot slot(thread, row, i);
    for (auto [number, vector] : llvm::enumerate(row.vectors))
      vector.inputs[i] = slot.readCopied(number);
    if (!stays)
      continue;
    // It is shifted once, and not in every round.
    syncWarp(thread.builder);
    for (auto [number, vector] : llvm::enumerate(row.vectors))
      slot.write(number, std::exchange(vector.inputs[i], nullptr));
  }
}

void Loader::receiveInvariants(int64_t numPending) {
  if (invariant.staged.empty())
    return;
  // Any earlier, the thread would wait for these before it asked for its rows.
  if (thread.isShifted())
    loadRests(any, invariant);
  wait(numPending);
  unstage(any, invariant);
}

void Loader::receive(Rows &rows, int64_t numPending) const {
  if (!thread.schedule.getAsyncCopy())
    return;
  for (Row &row : rows)
    load(row, varying);
  wait(numPending);
  for (Row &row : rows)
    unstage(row, varying);
}

void Loader::readStaged(const Row &row, int64_t i, const Inputs &inputs,
                        Values &values) const {
  for (unsigned input : inputs.staged)
    if (!values[input])
      values[input] = InputSlot(thread, row, input).read(i);
}

Values Loader::getInvariants(int64_t i) const {
  Vector vector = any.vectors[i];
  loadVector(thread, any, vector, invariant.reread);
  readStaged(any, i, invariant, vector.inputs);
  return vector.inputs;
}

Values Loader::getInputs(const Row &row, int64_t i, Values values) const {
  for (auto [value, own] : llvm::zip_equal(values, row.vectors[i].inputs))
    value = own ? own : value;
  readStaged(row, i, varying, values);
  return values;
}

void Loader::reload(Rows &rows) const {
  // What was staged is still in its slot.
  if (!varying.staged.empty())
    syncWarp(thread.builder);
  for (Row &row : rows) {
    unstage(row, varying);
    for (Vector &vector : row.vectors) {
      loadVector(thread, row, vector, varying.direct, /*orZeros=*/true);
      if (!thread.schedule.loopsOverRows())
        loadVector(thread, row, vector, invariant.direct, /*orZeros=*/true);
    }
  }
}

void Loader::reread(const Row &row, Index from, Index to,
                    function_ref<void(Rows &)> body) const {
  ScheduleAttr schedule = thread.schedule;
  // Every thread makes every iteration, since threads may meet inside.
  buildFor(from, to,
           thread.place.size * (schedule.getVectors() * schedule.getWidth()),
           [&](Index column) {
             Rows rows = {row};
             rows.front().end = to;
             thread.placeVectors(rows.front(), column);
             request(rows);
             receive(rows);
             body(rows);
           });
}
