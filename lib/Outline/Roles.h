//===- Roles.h ------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// What each op of a function could be to a region.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_OUTLINE_ROLES_H
#define ACT_LIB_OUTLINE_ROLES_H

#include "mlir/IR/Operation.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::act {

class Trials;

enum class Role : uint8_t {
  /// It stays where it is.
  Host,
  /// It reads no memory of its own, as a view or a splat does. Each region that
  /// uses it gets a copy.
  Shared,
  /// It only moves elements, which is worth doing beside arithmetic.
  Move,
  Compute,
};

/// The ops of one region, which are in one block and in its order.
using Members = SetVector<Operation *>;

class Roles {
public:
  explicit Roles(Trials &trials) : trials(trials) {}

  /// Decides the role of `op`, after those of the ops that it uses. Until then
  /// it is the host's.
  void assign(Operation *op);

  /// To be called before `op` is erased.
  void forget(Operation *op) { entries.erase(op); }

  Role get(Operation *op) const { return entries.lookup(op).role; }
  bool isMember(Operation *op) const { return get(op) >= Role::Move; }

  /// Returns why `op` stays with the host, or nothing if that is no news.
  StringRef getReason(Operation *op) const { return entries.lookup(op).reason; }

  /// Returns whether `value` follows from constants alone.
  bool isConstant(Value value) const {
    return entries.lookup(value.getDefiningOp()).isConstant;
  }

  /// These look through shared ops, and may visit something twice.
  void forEachInput(Operation *op, function_ref<void(Value)> visit) const;
  void forEachUser(Value value, function_ref<void(Operation *)> visit) const;

private:
  struct Entry {
    Role role = Role::Host;
    bool isConstant = false;
    /// For a shared op: itself and the shared ops that it uses, as a tree.
    unsigned weight = 0;
    StringRef reason = {};
  };

  Entry decide(Operation *op);
  bool updatesInPlace(Operation *op) const;

  Trials &trials;
  DenseMap<Operation *, Entry> entries;
};

/// Returns the operands of `op`, and what its regions use from outside it.
SmallVector<Value> getUsedValues(Operation *op);

} // namespace mlir::act

#endif // ACT_LIB_OUTLINE_ROLES_H
