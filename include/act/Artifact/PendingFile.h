//===- PendingFile.h ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A file that appears whole or not at all.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_ARTIFACT_PENDINGFILE_H
#define ACT_ARTIFACT_PENDINGFILE_H

#include "act/Artifact/Result.h"

#include <string_view>

namespace actrt {

/// Contents on their way to a destination, which is untouched until `commit`.
/// They have no name while they are written, so even a process that is killed
/// leaves nothing. A file system that cannot do that gets a temporary name at
/// once. Errors are the system's reason alone.
class PendingFile {
public:
  /// The temporary name is beside `destination`, and ends in `suffix`.
  static Result<PendingFile> create(std::string destination,
                                    std::string_view suffix);

  PendingFile(PendingFile &&other) noexcept;
  PendingFile &operator=(PendingFile &&) = delete;
  ~PendingFile();

  int getDescriptor() const { return descriptor; }
  const std::string &getDestination() const { return destination; }
  const std::string &getTemporaryPath() const { return temporary; }

  /// Ends the writing. This is the last step that needs room on the disk.
  Status close();

  /// Puts the closed file in the place of its destination.
  Status commit();

private:
  PendingFile() = default;

  std::string destination;
  std::string temporary;
  int descriptor = -1;
  bool hasTemporaryName = false;
};

} // namespace actrt

#endif // ACT_ARTIFACT_PENDINGFILE_H
