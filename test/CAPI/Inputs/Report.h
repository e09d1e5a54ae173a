//===- Report.h -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Prints the outcome of a call of the C API, for FileCheck.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TEST_CAPI_INPUTS_REPORT_H
#define ACT_TEST_CAPI_INPUTS_REPORT_H

#include "act-c/Runtime.h"

#include <stdio.h>

static inline void report(const char *label, ActError *error) {
  static const char *const kinds[] = {"type", "value", "program", "device"};
  if (error)
    printf("%s: %s error: %s\n", label, kinds[actErrorGetKind(error)],
           actErrorGetMessage(error));
  else
    printf("%s: ok\n", label);
  actErrorDestroy(error);
}

#endif // ACT_TEST_CAPI_INPUTS_REPORT_H
