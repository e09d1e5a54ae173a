//===- Result.h -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Errors as values, for the libraries that link no LLVM.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_ARTIFACT_RESULT_H
#define ACT_ARTIFACT_RESULT_H

#include <optional>
#include <string>
#include <utility>
#include <variant>

namespace actrt {

/// Why something failed, as a sentence for the user.
struct Error {
  std::string message;
  /// The cause is a device or its driver, and not what the caller gave.
  bool isFromDevice = false;
};

/// Success, or an error.
class [[nodiscard]] Status {
public:
  Status() = default;
  Status(Error error) : failure(std::move(error)) {}

  bool ok() const { return !failure; }
  const Error &error() const { return *failure; }

private:
  std::optional<Error> failure;
};

/// A value, or an error.
template <typename T>
class [[nodiscard]] Result {
public:
  Result(T value) : state(std::move(value)) {}
  Result(Error error) : state(std::move(error)) {}

  bool ok() const { return state.index() == 0; }
  const Error &error() const { return *std::get_if<Error>(&state); }

  T &operator*() { return *operator->(); }
  const T &operator*() const { return *operator->(); }
  T *operator->() { return std::get_if<T>(&state); }
  const T *operator->() const { return std::get_if<T>(&state); }

private:
  std::variant<T, Error> state;
};

} // namespace actrt

#endif // ACT_ARTIFACT_RESULT_H
