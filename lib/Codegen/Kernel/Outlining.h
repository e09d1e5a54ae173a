//===- Outlining.h --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Moves the work of kernels into a function that the runtime can launch.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_CODEGEN_KERNEL_OUTLINING_H
#define ACT_LIB_CODEGEN_KERNEL_OUTLINING_H

#include "Layout.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace mlir::act {

/// Builds `body` as that of `function`, which has no arguments, and gives it
/// `layouts` as seen from inside. Whatever the body uses of the host's values
/// becomes an argument. Returns those values: the views of all inputs, those of
/// all outputs, and the rest.
Values outline(FunctionOpInterface function, ArrayRef<const Layout *> layouts,
               function_ref<void(ArrayRef<Layout>)> body);

/// Returns the bytes of a GPU's parameters that the views of `kernel` take.
int64_t countViewBytes(const Kernel &kernel);

/// Adds to `launch` what the runtime must know beyond its operands.
void annotate(Operation *launch, ArrayRef<const Layout *> layouts,
              const Twine &description, bool startsEarly = false);

/// Returns a name for a kernel of `op`, of letters, digits and underscores.
std::string getKernelName(Operation *op, const Twine &variant);

} // namespace mlir::act

#endif // ACT_LIB_CODEGEN_KERNEL_OUTLINING_H
