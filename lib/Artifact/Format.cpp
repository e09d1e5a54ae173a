//===- Format.cpp ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The names and the checksum of the `.act` file format.
//
//===----------------------------------------------------------------------===//

#include "Format.h"

#include <iterator>

using namespace actrt;

namespace {
struct OpcodeInfo {
  Opcode opcode;
  const char *mnemonic;
  unsigned numOperands;
};
} // namespace

/// Released files hold these names, so none may change.
static constexpr OpcodeInfo kOpcodes[] = {
    {Opcode::Constant, "constant", 1},
    {Opcode::Extent, "extent", 2},
    {Opcode::Stride, "stride", 2},
    {Opcode::Address, "address", 1},
    {Opcode::Scalar, "scalar", 1},
    {Opcode::Add, "add", 2},
    {Opcode::Sub, "sub", 2},
    {Opcode::Mul, "mul", 2},
    {Opcode::DivU, "divu", 2},
    {Opcode::CeilDivU, "ceildivu", 2},
    {Opcode::ShrU, "shru", 2},
    {Opcode::MinS, "mins", 2},
    {Opcode::MaxS, "maxs", 2},
    {Opcode::And, "and", 2},
    {Opcode::Or, "or", 2},
    {Opcode::Xor, "xor", 2},
    {Opcode::Eq, "eq", 2},
    {Opcode::Ne, "ne", 2},
    {Opcode::LtS, "lts", 2},
    {Opcode::LeS, "les", 2},
    {Opcode::LeF, "lef", 2},
    {Opcode::Select, "select", 3},
};

static constexpr bool isIndexedByOpcode() {
  for (size_t i = 0; i < std::size(kOpcodes); ++i)
    if (kOpcodes[i].opcode != static_cast<Opcode>(i))
      return false;
  return std::size(kOpcodes) == static_cast<size_t>(Opcode::Select) + 1;
}
static_assert(isIndexedByOpcode(), "list every opcode, in the enum's order");

const char *format::getMnemonic(Opcode opcode) {
  return kOpcodes[static_cast<size_t>(opcode)].mnemonic;
}

unsigned format::getNumOperands(Opcode opcode) {
  return kOpcodes[static_cast<size_t>(opcode)].numOperands;
}

std::optional<Opcode> format::parseOpcode(std::string_view mnemonic) {
  for (const OpcodeInfo &info : kOpcodes)
    if (mnemonic == info.mnemonic)
      return info.opcode;
  return std::nullopt;
}

std::optional<ElementType> format::parseElementType(std::string_view name) {
  for (const ElementFormat &known : kFormats)
    if (name == known.name)
      return known.type;
  return std::nullopt;
}

static constexpr std::array<uint32_t, 256> makeCrcTable() {
  constexpr uint32_t kReflectedPolynomial = 0xedb88320;
  std::array<uint32_t, 256> table = {};
  for (uint32_t byte = 0; byte < table.size(); ++byte) {
    uint32_t crc = byte;
    for (int bit = 0; bit < 8; ++bit)
      crc = (crc >> 1) ^ (crc & 1 ? kReflectedPolynomial : 0);
    table[byte] = crc;
  }
  return table;
}

std::string format::getChecksum(std::string_view body) {
  static constexpr std::array<uint32_t, 256> kTable = makeCrcTable();
  uint32_t crc = ~0U;
  // Git may check a text file out with CRLF. Within a JSON string, a carriage
  // return is always escaped.
  for (char byte : body)
    if (byte != '\r')
      crc = (crc >> 8) ^ kTable[(crc ^ static_cast<uint8_t>(byte)) & 0xff];
  crc = ~crc;

  std::string text = "crc32:";
  for (int shift = 28; shift >= 0; shift -= 4)
    text += kHexDigits[(crc >> shift) & 0xf];
  return text;
}
