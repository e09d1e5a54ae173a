//===- Artifact.h ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The compiled form of a module, and its `.act` file format.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_ARTIFACT_ARTIFACT_H
#define ACT_ARTIFACT_ARTIFACT_H

#include "act/Artifact/Manifest.h"
#include "act/Artifact/Result.h"

#include <string>
#include <string_view>

namespace actrt {

/// The format that `serialize` writes. `deserialize` reads every version up to
/// this one.
inline constexpr int kArtifactVersion = 2;

/// The largest file that `deserialize` reads.
inline constexpr uint64_t kMaxArtifactBytes = uint64_t{256} << 20;

struct Artifact {
  /// The oldest chip that runs the PTX, such as "sm_80".
  std::string chip;
  std::string ptx;
  Manifest manifest;
  /// The module as MLIR text and the options that it was compiled with, from
  /// which the tools recompile it for a device that cannot run PTX.
  std::string source;
  std::string options;
  /// Empty, or a fat binary with the PTX's machine code for some chips.
  std::string fatbin;
};

/// Returns whether `bytes` start as an artifact does.
bool isArtifact(std::string_view bytes);

std::string serialize(const Artifact &artifact);

/// Reads an artifact, and refuses one that is damaged, inconsistent or newer.
Result<Artifact> deserialize(std::string_view bytes);

} // namespace actrt

#endif // ACT_ARTIFACT_ARTIFACT_H
