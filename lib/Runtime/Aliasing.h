//===- Aliasing.h ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The rules for which operands of a call may share memory.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_RUNTIME_ALIASING_H
#define ACT_LIB_RUNTIME_ALIASING_H

#include "Plan.h"

namespace actrt {

/// Refuses a call whose results would depend on the order in which threads run.
///
/// A result may not overlap itself, another result or the workspace. It may be
/// an argument, or a part that `act.split` takes from one, if every element is
/// read before it is overwritten: by an earlier launch, or by the very
/// iteration that writes it.
Status checkAliasing(const Function &function, const Call &call,
                     const Plan &plan);

} // namespace actrt

#endif // ACT_LIB_RUNTIME_ALIASING_H
