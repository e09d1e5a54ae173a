//===- Require.h ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// How a fuzzer states what must hold for every input.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TEST_FUZZ_REQUIRE_H
#define ACT_TEST_FUZZ_REQUIRE_H

#include <cstdio>
#include <cstdlib>

#define REQUIRE(condition)                                                     \
  do {                                                                         \
    if (!(condition)) {                                                        \
      std::fprintf(stderr, "%s:%d: violated: %s\n", __FILE__, __LINE__,        \
                   #condition);                                                \
      std::abort();                                                            \
    }                                                                          \
  } while (false)

#endif // ACT_TEST_FUZZ_REQUIRE_H
