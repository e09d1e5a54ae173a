//===- PendingFile.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A file that appears whole or not at all.
//
//===----------------------------------------------------------------------===//

#include "act/Artifact/PendingFile.h"

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <fcntl.h>
#include <system_error>
#include <unistd.h>

using namespace actrt;
using std::to_string;

static Error getSystemError() {
  return {std::generic_category().message(errno)};
}

/// Returns the only path that a file without a name has.
static std::string getPath(int descriptor) {
  return "/proc/self/fd/" + to_string(descriptor);
}

/// Containers that share a folder may share a process ID, but not an instant.
static std::string makeUniqueName() {
  static std::atomic<unsigned> count = 0;
  auto now = std::chrono::system_clock::now().time_since_epoch().count();
  return ".act-" + to_string(getpid()) + "-" + to_string(now) + "-" +
         to_string(count++);
}

Result<PendingFile> PendingFile::create(std::string destination,
                                        std::string_view suffix) {
  constexpr int kFlags = O_WRONLY | O_CLOEXEC;
  constexpr mode_t kMode = 0666;
  std::string folder = destination.substr(0, destination.rfind('/') + 1);
  PendingFile file;
  file.destination = std::move(destination);
  file.temporary = (folder + makeUniqueName()).append(suffix);

  file.descriptor = open((folder + ".").c_str(), kFlags | O_TMPFILE, kMode);
  if (file.descriptor >= 0) {
    if (access(getPath(file.descriptor).c_str(), F_OK) == 0)
      return file;
    ::close(file.descriptor);
  }
  file.descriptor =
      open(file.temporary.c_str(), kFlags | O_CREAT | O_EXCL, kMode);
  if (file.descriptor < 0)
    return getSystemError();
  file.hasTemporaryName = true;
  return file;
}

PendingFile::PendingFile(PendingFile &&other) noexcept
    : destination(std::move(other.destination)),
      temporary(std::move(other.temporary)),
      descriptor(std::exchange(other.descriptor, -1)),
      hasTemporaryName(std::exchange(other.hasTemporaryName, false)) {}

PendingFile::~PendingFile() {
  if (descriptor >= 0)
    ::close(descriptor);
  if (hasTemporaryName)
    unlink(temporary.c_str());
}

Status PendingFile::close() {
  // A link cannot replace a file, so it cannot go straight to the destination.
  if (!hasTemporaryName &&
      linkat(AT_FDCWD, getPath(descriptor).c_str(), AT_FDCWD, temporary.c_str(),
             AT_SYMLINK_FOLLOW) != 0)
    return getSystemError();
  hasTemporaryName = true;
  if (::close(std::exchange(descriptor, -1)) != 0)
    return getSystemError();
  return {};
}

Status PendingFile::commit() {
  if (std::rename(temporary.c_str(), destination.c_str()) != 0)
    return getSystemError();
  hasTemporaryName = false;
  return {};
}
