//===- Reader.cpp ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Reads a `.act` file, trusting none of it.
//
//===----------------------------------------------------------------------===//

#include "Format.h"
#include "act/Artifact/Artifact.h"

#include <nlohmann/json.hpp>

#include <charconv>
#include <limits>

using namespace actrt;
using Json = nlohmann::json;

namespace {

/// Copies JSON into the manifest's structures. Every method returns false on
/// the first mismatch, and the callers add their part of the path to it.
class Reader {
public:
  bool read(const Json &json, Artifact &artifact) {
    return field(json, "chip", artifact.chip) &&
           field(json, "options", artifact.options) &&
           text(json, "source", artifact.source) &&
           field(json, "functions", artifact.manifest.functions) &&
           text(json, "ptx", artifact.ptx) &&
           (!json.contains("fatbin") ||
            binary(json, "fatbin", artifact.fatbin));
  }

  std::string getProblem() const { return path + " " + problem; }

private:
  bool fail(std::string message) {
    problem = std::move(message);
    return false;
  }

  bool within(const std::string &step) {
    path.insert(0, step);
    return false;
  }

  template <typename T>
  bool field(const Json &object, const std::string &key, T &value) {
    if (!object.is_object())
      return fail("is not an object");
    auto it = object.find(key);
    return (it == object.end() ? fail("is missing") : read(*it, value)) ||
           within("/" + key);
  }

  bool text(const Json &object, const std::string &key, std::string &joined) {
    std::vector<std::string> lines;
    if (!field(object, key, lines))
      return false;
    for (size_t i = 0; i < lines.size(); ++i)
      joined.append(i == 0 ? "" : "\n").append(lines[i]);
    return true;
  }

  template <typename Bytes>
  bool binary(const Json &object, const std::string &key, Bytes &bytes) {
    std::string hex;
    if (!field(object, key, hex))
      return false;
    if (hex.size() % 2 != 0 ||
        hex.find_first_not_of(format::kHexDigits) != std::string::npos)
      return fail("is not pairs of hexadecimal digits") || within("/" + key);
    for (size_t i = 0; i < hex.size(); i += 2)
      bytes.push_back(format::kHexDigits.find(hex[i]) << 4 |
                      format::kHexDigits.find(hex[i + 1]));
    return true;
  }

  template <typename T>
  bool read(const Json &json, std::vector<T> &elements) {
    if (!json.is_array())
      return fail("is not an array");
    for (size_t i = 0; i < json.size(); ++i)
      if (!read(json[i], elements.emplace_back()))
        return within("/" + std::to_string(i));
    return true;
  }

  bool read(const Json &json, bool &value) {
    if (!json.is_boolean())
      return fail("is not true or false");
    value = json.get<bool>();
    return true;
  }

  bool read(const Json &json, int64_t &value) {
    if (!json.is_number_integer() ||
        (json.is_number_unsigned() &&
         json.get<uint64_t>() > std::numeric_limits<int64_t>::max()))
      return fail("is not a signed 64-bit integer");
    value = json.get<int64_t>();
    return true;
  }

  bool read(const Json &json, uint32_t &value) {
    if (!json.is_number_unsigned() ||
        json.get<uint64_t>() > std::numeric_limits<uint32_t>::max())
      return fail("is not an unsigned 32-bit integer");
    value = json.get<uint32_t>();
    return true;
  }

  bool read(const Json &json, std::string &value) {
    if (!json.is_string())
      return fail("is not a string");
    value = json.get<std::string>();
    return true;
  }

  bool read(const Json &json, ElementType &type) {
    std::string name;
    if (!read(json, name))
      return false;
    std::optional<ElementType> parsed = format::parseElementType(name);
    if (!parsed)
      return fail("names the unknown type '" + name + "'");
    type = *parsed;
    return true;
  }

  bool read(const Json &json, Parameter &parameter) {
    return field(json, "type", parameter.type) &&
           field(json, "scalar", parameter.isScalar) &&
           field(json, "shape", parameter.shape);
  }

  bool read(const Json &json, Temporary &temporary) {
    return field(json, "type", temporary.type) &&
           field(json, "elements", temporary.numElements);
  }

  bool read(const Json &json, ConstantBuffer &constant) {
    return field(json, "type", constant.type) &&
           binary(json, "bytes", constant.bytes);
  }

  bool read(const Json &json, Instruction &instruction) {
    std::string mnemonic;
    if (!json.is_array() || json.empty() || !read(json[0], mnemonic))
      return fail("is not an array that starts with a name");
    std::optional<Opcode> opcode = format::parseOpcode(mnemonic);
    if (!opcode)
      return fail("is the unknown instruction '" + mnemonic + "'");
    instruction.opcode = *opcode;

    size_t numOperands = format::getNumOperands(*opcode);
    if (json.size() - 1 != numOperands)
      return fail("has " + std::to_string(json.size() - 1) +
                  " operands, but '" + mnemonic + "' takes " +
                  std::to_string(numOperands));
    for (size_t i = 1; i < json.size(); ++i)
      if (!read(json[i], instruction.operands[i - 1]))
        return within("/" + std::to_string(i));
    return true;
  }

  bool read(const Json &json, Check &check) {
    return field(json, "comparison", check.comparison) &&
           field(json, "message", check.message);
  }

  bool read(const Json &json, KernelOperand &operand) {
    std::string kind;
    if (!field(json, "kind", kind))
      return false;
    if (kind == "integer") {
      operand.kind = KernelOperand::Kind::Integer;
      return field(json, "value", operand.id);
    }
    if (kind == "scalar") {
      operand.kind = KernelOperand::Kind::Scalar;
      return field(json, "argument", operand.id);
    }
    if (kind != "view")
      return fail("has the unknown kind '" + kind + "'");
    operand.kind = KernelOperand::Kind::View;
    return field(json, "buffer", operand.view.buffer) &&
           field(json, "written", operand.view.isWritten) &&
           field(json, "offset", operand.view.offset) &&
           field(json, "extents", operand.view.extents) &&
           field(json, "strides", operand.view.strides);
  }

  bool read(const Json &json, Launch &launch) {
    return field(json, "kernel", launch.kernel) &&
           field(json, "description", launch.description) &&
           field(json, "condition", launch.condition) &&
           field(json, "grid_size", launch.gridSize) &&
           (json.contains("dynamic_block_size")
                ? field(json, "dynamic_block_size",
                        launch.dynamicBlockSize.emplace())
                : field(json, "block_size", launch.blockSize)) &&
           (!json.contains("shared_bytes") ||
            field(json, "shared_bytes", launch.sharedBytes.emplace())) &&
           (!json.contains("cluster_size") ||
            field(json, "cluster_size", launch.clusterSize.emplace())) &&
           field(json, "waits_for_predecessor", launch.waitsForPredecessor) &&
           field(json, "operands", launch.operands);
  }

  bool read(const Json &json, Function &function) {
    return field(json, "name", function.name) &&
           field(json, "arguments", function.arguments) &&
           field(json, "results", function.results) &&
           field(json, "temporaries", function.temporaries) &&
           field(json, "constants", function.constants) &&
           field(json, "instructions", function.instructions) &&
           field(json, "checks", function.checks) &&
           field(json, "result_extents", function.resultExtents) &&
           field(json, "launches", function.launches);
  }

  std::string path;
  std::string problem;
};

} // namespace

/// Drops `tokens`, and the white space before and after each, from `text`.
static bool consume(std::string_view &text,
                    std::initializer_list<std::string_view> tokens) {
  auto skipSpace = [&] {
    text.remove_prefix(
        std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  };
  for (std::string_view token : tokens) {
    skipSpace();
    if (text.substr(0, token.size()) != token)
      return false;
    text.remove_prefix(token.size());
  }
  skipSpace();
  return true;
}

static bool consumeFormat(std::string_view &text) {
  consume(text, {"\xEF\xBB\xBF"}); // A byte-order mark.
  return consume(text, {"{", "\"format\"", ":", "\"", format::kName, "\""});
}

/// Reads the header without a JSON parser, so that a later version may change
/// everything after its number and still be refused as newer.
static Status checkHeader(std::string_view file) {
  std::string_view text = file;
  if (text.substr(0, 2) == "\xFF\xFE" || text.substr(0, 2) == "\xFE\xFF")
    return Error{"the text is UTF-16; save it as UTF-8"};
  if (!consumeFormat(text))
    return Error{"not an act artifact; make one with act-compile"};

  int64_t version = 0;
  if (consume(text, {",", "\"version\"", ":"})) {
    const char *end =
        std::from_chars(text.data(), text.data() + text.size(), version).ptr;
    text.remove_prefix(end - text.data());
  }
  if (version < 1)
    return Error{"the artifact is damaged: it has no version"};
  if (version > kArtifactVersion)
    return Error{"the artifact has version " + std::to_string(version) +
                 ", but this runtime reads versions up to " +
                 std::to_string(kArtifactVersion) +
                 "; update act, or compile the source again"};

  if (!consume(text, {",", "\"checksum\"", ":", "\""}))
    return Error{"the artifact is damaged: it has no checksum"};
  std::string_view checksum = text.substr(0, text.find('"'));
  text.remove_prefix(checksum.size());
  for (std::string_view lineEnd : {"\",\n", "\",\r\n"})
    if (text.substr(0, lineEnd.size()) == lineEnd &&
        format::getChecksum(text.substr(lineEnd.size())) == checksum)
      return {};
  if (std::optional<std::string> body = format::restoreBody(file);
      body && format::getChecksum(*body) == checksum)
    return {};
  return Error{"the artifact is damaged: its checksum does not match its "
               "contents, so it was cut short or edited; compile the source "
               "again"};
}

bool actrt::isArtifact(std::string_view bytes) { return consumeFormat(bytes); }

Result<Artifact> actrt::deserialize(std::string_view bytes) {
  if (bytes.size() > kMaxArtifactBytes)
    return Error{"the artifact is larger than the limit of " +
                 std::to_string(kMaxArtifactBytes >> 20) + " MiB"};
  if (Status status = checkHeader(bytes); !status.ok())
    return status.error();

  Json json = Json::parse(bytes, /*cb=*/nullptr, /*allow_exceptions=*/false);
  if (json.is_discarded())
    return Error{"the artifact is damaged: it is not valid JSON"};

  Artifact artifact;
  Reader reader;
  if (!reader.read(json, artifact))
    return Error{"the artifact is damaged: " + reader.getProblem()};
  if (Status status = verify(artifact.manifest); !status.ok())
    return status.error();
  return artifact;
}
