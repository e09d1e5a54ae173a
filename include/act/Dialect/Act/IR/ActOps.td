//===- ActOps.td ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Every op of the dialect.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_DIALECT_ACT_IR_ACTOPS_TD
#define ACT_DIALECT_ACT_IR_ACTOPS_TD

include "act/Dialect/Act/IR/ActivationOps.td"
include "act/Dialect/Act/IR/KernelOps.td"
include "act/Dialect/Act/IR/NormOps.td"
include "act/Dialect/Act/IR/QuantizeOps.td"
include "act/Dialect/Act/IR/RowOps.td"
include "act/Dialect/Act/IR/RowScalarOps.td"
include "act/Dialect/Act/IR/ScalarOps.td"
include "act/Dialect/Act/IR/StructureOps.td"
include "act/Dialect/Act/IR/ViewOps.td"

#endif // ACT_DIALECT_ACT_IR_ACTOPS_TD
