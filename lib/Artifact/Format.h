//===- Format.h -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// What the reader and the writer of `.act` files must agree on.
//
// A file is one JSON object in UTF-8. Its first three keys are "format",
// "version" and "checksum", each on its own line. The checksum is the CRC-32
// (as in gzip) of every byte after its own line but carriage returns, so it
// does not depend on how a library prints JSON. The other keys are the fields
// of `Artifact`. Text is an array of lines, binary data is hexadecimal, and an
// instruction is an array of its name and its operands. "fatbin" is absent if
// it is empty.
//
// An editor or a formatter may have changed a file's white space or escapes.
// Its checksum is then that of its contents in the writer's layout.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_LIB_ARTIFACT_FORMAT_H
#define ACT_LIB_ARTIFACT_FORMAT_H

#include "act/Artifact/Manifest.h"

#include <optional>
#include <string>
#include <string_view>

namespace actrt::format {

inline constexpr std::string_view kName = "act-artifact";
inline constexpr std::string_view kHexDigits = "0123456789abcdef";

/// Returns the value of the "checksum" key for the bytes that it covers.
std::string getChecksum(std::string_view body);

/// Returns the bytes that the checksum covered when `file` was written, however
/// its JSON has been laid out since. Fails if it is not a JSON object.
std::optional<std::string> restoreBody(std::string_view file);

const char *getMnemonic(Opcode opcode);
std::optional<Opcode> parseOpcode(std::string_view mnemonic);

/// Returns how many of `Instruction::operands` the opcode uses.
unsigned getNumOperands(Opcode opcode);

std::optional<ElementType> parseElementType(std::string_view name);

} // namespace actrt::format

#endif // ACT_LIB_ARTIFACT_FORMAT_H
