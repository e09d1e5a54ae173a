//===- Outcome.h ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Lets a test compare a `Status` or a `Result` as text, so that a failure shows
// the message.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TEST_UNIT_OUTCOME_H
#define ACT_TEST_UNIT_OUTCOME_H

#include "act/Artifact/Result.h"

#include <gmock/gmock.h>

namespace actrt::test {

/// Returns the error's message, or "ok".
template <typename Outcome>
std::string describe(const Outcome &outcome) {
  return outcome.ok() ? "ok" : outcome.error().message;
}

} // namespace actrt::test

#define ASSERT_OK(outcome) ASSERT_EQ(::actrt::test::describe(outcome), "ok")
#define EXPECT_OK(outcome) EXPECT_EQ(::actrt::test::describe(outcome), "ok")
#define EXPECT_ERROR(outcome, text)                                            \
  EXPECT_THAT(::actrt::test::describe(outcome), ::testing::HasSubstr(text))

#endif // ACT_TEST_UNIT_OUTCOME_H
