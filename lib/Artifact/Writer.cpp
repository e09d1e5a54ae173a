//===- Writer.cpp ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Writes an artifact as a `.act` file.
//
//===----------------------------------------------------------------------===//

#include "Format.h"
#include "act/Artifact/Artifact.h"

#include <nlohmann/json.hpp>

using namespace actrt;
using Json = nlohmann::ordered_json;

static Json toJson(const Parameter &parameter);
static Json toJson(const Temporary &temporary);
static Json toJson(const ConstantBuffer &constant);
static Json toJson(const Instruction &instruction);
static Json toJson(const Check &check);
static Json toJson(const KernelOperand &operand);
static Json toJson(const Launch &launch);
static Json toJson(const Function &function);

template <typename T>
static Json toJson(const std::vector<T> &elements) {
  Json array = Json::array();
  for (const T &element : elements)
    array.push_back(toJson(element));
  return array;
}

static Json toJson(const Parameter &parameter) {
  return {{"type", getName(parameter.type)},
          {"scalar", parameter.isScalar},
          {"shape", parameter.shape}};
}

static Json toJson(const Temporary &temporary) {
  return {{"type", getName(temporary.type)},
          {"elements", temporary.numElements}};
}

template <typename Bytes>
static std::string toHex(const Bytes &bytes) {
  std::string hex;
  for (uint8_t byte : bytes) {
    hex += format::kHexDigits[byte >> 4];
    hex += format::kHexDigits[byte & 0xf];
  }
  return hex;
}

static Json toJson(const ConstantBuffer &constant) {
  return {{"type", getName(constant.type)}, {"bytes", toHex(constant.bytes)}};
}

static Json toJson(const Instruction &instruction) {
  Json array = Json::array({format::getMnemonic(instruction.opcode)});
  for (unsigned i = 0; i < format::getNumOperands(instruction.opcode); ++i)
    array.push_back(instruction.operands[i]);
  return array;
}

static Json toJson(const Check &check) {
  return {{"comparison", check.comparison}, {"message", check.message}};
}

static Json toJson(const KernelOperand &operand) {
  if (operand.kind == KernelOperand::Kind::Integer)
    return {{"kind", "integer"}, {"value", operand.id}};
  if (operand.kind == KernelOperand::Kind::Scalar)
    return {{"kind", "scalar"}, {"argument", operand.id}};
  const View &view = operand.view;
  return {{"kind", "view"},
          {"buffer", view.buffer},
          {"written", view.isWritten},
          {"offset", view.offset},
          {"extents", view.extents},
          {"strides", view.strides}};
}

static Json toJson(const Launch &launch) {
  Json json = {{"kernel", launch.kernel},
               {"description", launch.description},
               {"condition", launch.condition},
               {"grid_size", launch.gridSize},
               {launch.dynamicBlockSize ? "dynamic_block_size" : "block_size",
                launch.dynamicBlockSize.value_or(launch.blockSize)},
               {"waits_for_predecessor", launch.waitsForPredecessor},
               {"operands", toJson(launch.operands)}};
  if (launch.sharedBytes)
    json["shared_bytes"] = *launch.sharedBytes;
  if (launch.clusterSize)
    json["cluster_size"] = *launch.clusterSize;
  return json;
}

static Json toJson(const Function &function) {
  return {{"name", function.name},
          {"arguments", toJson(function.arguments)},
          {"results", toJson(function.results)},
          {"temporaries", toJson(function.temporaries)},
          {"constants", toJson(function.constants)},
          {"instructions", toJson(function.instructions)},
          {"checks", toJson(function.checks)},
          {"result_extents", function.resultExtents},
          {"launches", toJson(function.launches)}};
}

static Json splitLines(const std::string &text) {
  Json lines = Json::array();
  size_t begin = 0;
  for (size_t end = text.find('\n'); end != std::string::npos;
       end = text.find('\n', begin)) {
    lines.push_back(text.substr(begin, end - begin));
    begin = end + 1;
  }
  lines.push_back(text.substr(begin));
  return lines;
}

/// Prints `value` on one line if it is short, which gives an instruction or a
/// view a line of its own. The library would give one to every number.
static void print(const Json &value, size_t indent, std::string &out) {
  constexpr size_t kMaxLineBytes = 120;
  // A comment in the source may be in any encoding, and JSON has only UTF-8.
  std::string line = value.dump(-1, ' ', /*ensure_ascii=*/false,
                                Json::error_handler_t::replace);
  if (indent > 0 && (value.is_primitive() || line.size() <= kMaxLineBytes)) {
    out += line;
    return;
  }
  out += value.is_object() ? '{' : '[';
  for (auto it = value.begin(); it != value.end(); ++it) {
    out += it == value.begin() ? "\n" : ",\n";
    out.append(indent + 2, ' ');
    if (value.is_object())
      out += '"' + it.key() + "\": ";
    print(*it, indent + 2, out);
  }
  out += '\n';
  out.append(indent, ' ');
  out += value.is_object() ? '}' : ']';
}

/// Returns the lines that follow the header. Checksums in released files are of
/// this layout.
static std::string printBody(const Json &fields) {
  std::string body;
  print(fields, /*indent=*/0, body);
  body += '\n';
  // The header opens the object instead.
  body.erase(0, body.find('\n') + 1);
  return body;
}

std::optional<std::string> format::restoreBody(std::string_view file) {
  // Printing recurses, and an artifact nests 8 deep.
  constexpr int kMaxDepth = 16;
  bool isTooDeep = false;
  auto keep = [&](int depth, Json::parse_event_t, const Json &) {
    isTooDeep |= depth > kMaxDepth;
    return !isTooDeep;
  };
  Json json = Json::parse(file, keep, /*allow_exceptions=*/false);
  if (isTooDeep || !json.is_object())
    return std::nullopt;
  for (const char *key : {"format", "version", "checksum"})
    json.erase(key);
  return printBody(json);
}

std::string actrt::serialize(const Artifact &artifact) {
  Json json = {{"chip", artifact.chip},
               {"options", artifact.options},
               {"source", splitLines(artifact.source)},
               {"functions", toJson(artifact.manifest.functions)},
               {"ptx", splitLines(artifact.ptx)}};
  if (!artifact.fatbin.empty())
    json["fatbin"] = toHex(artifact.fatbin);
  std::string body = printBody(json);
  return "{\n  \"format\": \"" + std::string(format::kName) +
         "\",\n  \"version\": " + std::to_string(kArtifactVersion) +
         ",\n  \"checksum\": \"" + format::getChecksum(body) + "\",\n" + body;
}
