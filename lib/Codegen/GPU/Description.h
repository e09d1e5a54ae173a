//===- Description.h ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Puts a schedule into words, for remarks.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_GPU_DESCRIPTION_H
#define ACT_LIB_CODEGEN_GPU_DESCRIPTION_H

#include "../Kernel/Kernel.h"

namespace mlir::act {

/// Says what `kernel` does under `schedule`, and if that is slow why.
std::string describe(const Kernel &kernel, ScheduleAttr schedule);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_GPU_DESCRIPTION_H
