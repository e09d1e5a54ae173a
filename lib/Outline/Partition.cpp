//===- Partition.cpp ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each op gets a level, which rises where a path passes from the host to act or
// back. Act's ops of one level that touch each other are a group, so no cycle
// can form, and no search for one is needed.
//
//===----------------------------------------------------------------------===//

#include "Partition.h"

#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "llvm/ADT/IntEqClasses.h"

using namespace mlir;
using namespace mlir::act;

namespace {
class Partition {
public:
  Partition(Block &block, const Roles &roles);

  SmallVector<Members> getRegions();

private:
  void addHostOp(Operation *op);
  void addMember(Operation *op, unsigned level);
  void join(unsigned first, unsigned second);
  void joinOnlyUser(ArrayRef<unsigned> group);
  SmallVector<SmallVector<unsigned>> getGroupsByLevel();

  const Roles &roles;
  /// Even for the host's ops, and odd for members.
  DenseMap<Operation *, unsigned> levels;
  /// A member is known by its position here, and a group by its first member.
  SmallVector<Operation *> members;
  DenseMap<Operation *, unsigned> positions;
  llvm::IntEqClasses groups;
  /// The groups whose results the host has begun to use.
  DenseSet<unsigned> awaited;
  /// The last member of each level that reads a tensor.
  DenseMap<std::pair<Value, unsigned>, unsigned> readers;
  /// Readers of one tensor that can share a launch without holding up the host.
  SmallVector<std::pair<unsigned, unsigned>> siblings;
};
} // namespace

Partition::Partition(Block &block, const Roles &roles) : roles(roles) {
  // A member waits for the side effects before it, which may be its guards.
  unsigned effectLevel = 0;
  for (Operation &op : block) {
    if (roles.get(&op) == Role::Shared)
      continue;
    bool isMember = roles.isMember(&op);
    unsigned level = isMember || !isPure(&op) ? effectLevel : 0;
    roles.forEachInput(&op, [&](Value input) {
      level = std::max(level, levels.lookup(input.getDefiningOp()));
    });
    level += level % 2 != isMember;
    levels[&op] = level;
    if (isMember)
      addMember(&op, level);
    else
      addHostOp(&op);
    if (!isMemoryEffectFree(&op))
      effectLevel = level;
  }
}

void Partition::addHostOp(Operation *op) {
  roles.forEachInput(op, [&](Value input) {
    if (auto producer = positions.find(input.getDefiningOp());
        producer != positions.end())
      awaited.insert(groups.findLeader(producer->second));
  });
}

void Partition::addMember(Operation *op, unsigned level) {
  unsigned position = positions[op] = members.size();
  members.push_back(op);
  groups.grow(members.size());
  roles.forEachInput(op, [&](Value input) {
    if (levels.lookup(input.getDefiningOp()) == level)
      return join(position, positions.at(input.getDefiningOp()));
    if (!isa<TensorType>(input.getType()) || roles.isConstant(input))
      return;
    auto reader = readers.try_emplace({input, level}, position).first;
    unsigned sibling = std::exchange(reader->second, position);
    if (!awaited.contains(groups.findLeader(sibling)))
      siblings.emplace_back(position, sibling);
  });
}

void Partition::join(unsigned first, unsigned second) {
  bool isAwaited = awaited.contains(groups.findLeader(first)) ||
                   awaited.contains(groups.findLeader(second));
  unsigned leader = groups.join(first, second);
  if (isAwaited)
    awaited.insert(leader);
}

/// A group is as early as it can be. If only one other needs it, it moves
/// there, as the scale of a norm does that is computed long before.
void Partition::joinOnlyUser(ArrayRef<unsigned> group) {
  constexpr unsigned kHost = -1;
  llvm::SmallSetVector<unsigned, 2> users;
  for (unsigned member : group)
    for (Value result : members[member]->getResults())
      roles.forEachUser(result, [&](Operation *user) {
        auto position = positions.find(user);
        users.insert(position == positions.end()
                         ? kHost
                         : groups.findLeader(position->second));
      });
  users.remove(groups.findLeader(group.front()));
  if (users.size() != 1 || users.front() == kHost)
    return;
  for (unsigned member : group)
    levels[members[member]] = levels.at(members[users.front()]);
  groups.join(group.front(), users.front());
}

SmallVector<SmallVector<unsigned>> Partition::getGroupsByLevel() {
  llvm::MapVector<unsigned, SmallVector<unsigned>> byLeader;
  for (unsigned member : llvm::seq<unsigned>(members.size()))
    byLeader[groups.findLeader(member)].push_back(member);
  auto all = llvm::to_vector(llvm::make_second_range(byLeader));
  auto getKey = [&](ArrayRef<unsigned> group) {
    return std::pair(levels.at(members[group.front()]), group.front());
  };
  llvm::sort(all, [&](ArrayRef<unsigned> lhs, ArrayRef<unsigned> rhs) {
    return getKey(lhs) < getKey(rhs);
  });
  return all;
}

SmallVector<Members> Partition::getRegions() {
  auto joinOnlyUsers = [&] {
    SmallVector<SmallVector<unsigned>> all = getGroupsByLevel();
    for (ArrayRef<unsigned> group : llvm::reverse(all))
      joinOnlyUser(group);
  };
  joinOnlyUsers();
  for (auto [first, second] : siblings)
    if (levels.at(members[first]) == levels.at(members[second]))
      groups.join(first, second);
  joinOnlyUsers();

  SmallVector<Members> regions;
  for (ArrayRef<unsigned> group : getGroupsByLevel())
    regions.emplace_back().insert_range(
        llvm::map_range(group, [&](unsigned i) { return members[i]; }));
  return regions;
}

SmallVector<Members> act::partition(Block &block, const Roles &roles) {
  return Partition(block, roles).getRegions();
}
