//===- Spare.h ------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Keeps an object from one call for the next, so that calls allocate nothing.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_RUNTIME_SPARE_H
#define ACT_RUNTIME_SPARE_H

#include <atomic>
#include <memory>

namespace actrt {

/// Lends its object to one thread at a time, and gives any other thread a new
/// one. It has no lock, so a fork cannot leave it locked.
template <typename T>
class Spare {
  struct GiveBack {
    Spare *owner;
    void operator()(T *object) const { delete owner->slot.exchange(object); }
  };

public:
  using Loan = std::unique_ptr<T, GiveBack>;

  ~Spare() { delete slot.load(); }

  /// Returns the object as its last borrower left it, or a new one.
  Loan borrow() {
    T *object = slot.exchange(nullptr);
    return Loan(object ? object : new T(), GiveBack{this});
  }

private:
  std::atomic<T *> slot = nullptr;
};

} // namespace actrt

#endif // ACT_RUNTIME_SPARE_H
