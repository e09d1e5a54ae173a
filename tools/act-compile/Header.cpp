//===- Header.cpp ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Prints the header of `--emit=header`, whose functions wrap act-c/Runtime.h.
//
//===----------------------------------------------------------------------===//

#include "Header.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir::act;
using actrt::Function;
using actrt::Parameter;
using llvm::formatv;
using llvm::raw_ostream;
using llvm::StringRef;

// In these, {0} is the prefix.

static constexpr char kPrologue[] =
    R"(// Written by act-compile for {1} and later. Link with ActCAPIRuntime.
//
// A tensor is row-major memory on the GPU, followed by all of its extents if
// any is dynamic. For other strides, give `program` to act-c/Runtime.h.

#ifndef {0}_ACT_H
#define {0}_ACT_H

#include "act-c/Runtime.h"

/// Ends with `actProgramDestroy(module.program)`.
typedef struct {0}_module {{
  ActProgram *program;
} {0}_module;

static inline ActError *{0}_load(const ActDevice *gpu, {0}_module *module);
)";

static constexpr char kLoad[] = R"(
static inline ActError *{0}_load(const ActDevice *gpu, {0}_module *module) {{
  static const unsigned char artifact[] = {{{1}
  };
  return actProgramLoad(artifact, sizeof(artifact), gpu, &module->program);
}

#endif
)";

std::string tool::toIdentifier(StringRef name) {
  std::string identifier = name.empty() || llvm::isDigit(name[0]) ? "n" : "";
  for (char c : name)
    identifier += llvm::isAlnum(c) ? c : '_';
  return identifier;
}

/// Returns a distinct identifier for each function. A name that is an
/// identifier already is kept.
static std::vector<std::string>
getIdentifiers(llvm::ArrayRef<Function> functions) {
  llvm::StringSet<> taken;
  for (const Function &function : functions)
    taken.insert(function.name);

  std::vector<std::string> identifiers;
  for (const Function &function : functions) {
    std::string stem = tool::toIdentifier(function.name), identifier = stem;
    if (identifier != function.name)
      for (int i = 2; !taken.insert(identifier).second; ++i)
        identifier = stem + "_" + std::to_string(i);
    identifiers.push_back(identifier);
  }
  return identifiers;
}

namespace {
/// An argument or a result, as the header's functions take it.
struct Operand {
  const Parameter &parameter;
  std::string name;
  bool isResult;

  size_t getRank() const { return parameter.shape.size(); }
  bool isDynamic() const {
    return llvm::is_contained(parameter.shape, Parameter::kDynamic);
  }
};

class FunctionPrinter {
public:
  FunctionPrinter(raw_ostream &os, StringRef prefix, const Function &function,
                  size_t index);

  void printLaunch(StringRef identifier);
  void printWorkspaceQuery(StringRef identifier);

private:
  /// These leave out the tensors' memory unless `withData` is set.
  void printParameters(llvm::ArrayRef<Operand> operands, bool withData);
  void printArray(StringRef name, llvm::ArrayRef<Operand> operands,
                  bool withData);

  raw_ostream &os;
  StringRef prefix;
  const Function &function;
  size_t index;
  std::vector<Operand> arguments, results;
};
} // namespace

FunctionPrinter::FunctionPrinter(raw_ostream &os, StringRef prefix,
                                 const Function &function, size_t index)
    : os(os), prefix(prefix), function(function), index(index) {
  for (auto [i, argument] : llvm::enumerate(function.arguments))
    arguments.push_back({argument, formatv("arg{0}", i), false});
  for (auto [i, result] : llvm::enumerate(function.results))
    results.push_back({result, formatv("result{0}", i), true});
}

void FunctionPrinter::printParameters(llvm::ArrayRef<Operand> operands,
                                      bool withData) {
  for (const Operand &operand : operands) {
    if (operand.parameter.isScalar)
      os << formatv("    double {0},\n", operand.name);
    else if (withData)
      os << formatv("    {0}void *{1},\n", operand.isResult ? "" : "const ",
                    operand.name);
    if (operand.isDynamic())
      os << formatv("    const int64_t {0}Shape[{1}],\n", operand.name,
                    operand.getRank());
  }
}

void FunctionPrinter::printArray(StringRef name,
                                 llvm::ArrayRef<Operand> operands,
                                 bool withData) {
  // C has no empty arrays.
  if (operands.empty()) {
    os << formatv("  const ActOperand *{0} = NULL;\n", name);
    return;
  }
  for (const Operand &operand : operands)
    if (operand.getRank() != 0 && !operand.isDynamic())
      os << formatv("  const int64_t {0}Shape[] = {{{1}};\n", operand.name,
                    llvm::iterator_range(operand.parameter.shape));

  os << formatv("  const ActOperand {0}[] = {{\n", name);
  for (const Operand &operand : operands) {
    bool isScalar = operand.parameter.isScalar;
    os << formatv(
        "      {{ActElementType{0}, {1}, {2}, {3}, NULL, {4}, {5}},\n",
        StringRef(getName(operand.parameter.type)).upper(),
        withData && !isScalar ? "(void *)" + operand.name : "NULL",
        operand.getRank(),
        operand.getRank() != 0 ? operand.name + "Shape" : "NULL", isScalar,
        isScalar ? operand.name : "0");
  }
  os << "  };\n";
}

void FunctionPrinter::printLaunch(StringRef identifier) {
  // Escaped and closed by a quote, no name can end or extend the comment.
  os << "\n/// Starts @\"";
  llvm::printEscapedString(function.name, os);
  os << "\" on `stream`.\n";
  for (const Operand &operand : llvm::concat<Operand>(arguments, results))
    os << formatv("///   {0}: {1}\n", operand.name,
                  formatType(operand.parameter));

  os << formatv("static inline ActError *{0}_launch_{1}(\n"
                "    const {0}_module *module,\n",
                prefix, identifier);
  printParameters(arguments, /*withData=*/true);
  printParameters(results, /*withData=*/true);
  os << "    void *workspace, size_t workspaceSize, void *stream) {\n";
  printArray("arguments", arguments, /*withData=*/true);
  printArray("results", results, /*withData=*/true);
  os << formatv("  const ActCall call = {{arguments, {0}, results, {1}, "
                "workspace, workspaceSize, stream};\n"
                "  return actFunctionLaunch("
                "actProgramGetFunction(module->program, {2}), &call);\n}\n",
                arguments.size(), results.size(), index);
}

void FunctionPrinter::printWorkspaceQuery(StringRef identifier) {
  os << formatv("\n/// Gives the bytes of workspace that such a call needs{2}."
                "\nstatic inline ActError *{0}_workspace_{1}(\n"
                "    const {0}_module *module,\n",
                prefix, identifier,
                function.temporaries.empty() ? ", which are always 0" : "");
  printParameters(arguments, /*withData=*/false);
  os << "    size_t *workspaceSize) {\n";
  printArray("arguments", arguments, /*withData=*/false);

  // The results' layouts are not wanted, so they overwrite one another.
  size_t maxRank = 1;
  std::string layouts = "{unused, unused}";
  for (const Operand &result : results)
    maxRank = std::max(maxRank, result.getRank());
  for (size_t i = 1; i < results.size(); ++i)
    layouts += ", {unused, unused}";
  os << formatv("  int64_t unused[{0}];\n"
                "  const ActLayout layouts[] = {{{1}};\n"
                "  return actFunctionInferResults("
                "actProgramGetFunction(module->program, {2}),\n"
                "      arguments, {3}, layouts, workspaceSize);\n}\n",
                maxRank, layouts, index, arguments.size());
}

/// Returns numbers, because C limits the length of a string.
static std::string printBytes(StringRef bytes) {
  constexpr size_t kBytesPerLine = 24;
  std::string text;
  for (auto [i, byte] : llvm::enumerate(bytes.bytes()))
    text += (i % kBytesPerLine ? "" : "\n    ") + std::to_string(byte) + ",";
  return text;
}

std::string tool::printHeader(const actrt::Artifact &artifact,
                              StringRef prefix) {
  std::string text;
  llvm::raw_string_ostream os(text);
  os << formatv(kPrologue, prefix, toIdentifier(artifact.chip));
  const std::vector<Function> &functions = artifact.manifest.functions;
  for (auto [index, identifier] : llvm::enumerate(getIdentifiers(functions))) {
    FunctionPrinter printer(os, prefix, functions[index], index);
    printer.printLaunch(identifier);
    printer.printWorkspaceQuery(identifier);
  }
  os << formatv(kLoad, prefix, printBytes(serialize(artifact)));
  return text;
}
