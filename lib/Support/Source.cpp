//===- Source.cpp ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Refuses source that MLIR cannot safely parse, verify or print.
//
//===----------------------------------------------------------------------===//

#include "act/Support/Source.h"

#include "act/Dialect/Act/Transforms/Regions.h"
#include "act/Support/Limits.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace mlir::act;
using actrt::Error;
using actrt::Status;
using llvm::formatv;

/// Removes a comment, a string, a word or a symbol from the start of `text`.
static StringRef takeToken(StringRef &text) {
  size_t size = 1;
  if (text.starts_with("//")) {
    size = text.find_first_of("\r\n");
  } else if (text.starts_with("->") || text.starts_with("<=") ||
             text.starts_with(">=")) {
    size = 2;
  } else if (text.front() == '"') {
    while (size < text.size() && text[size] != '"')
      size += text[size] == '\\' ? 2 : 1;
    ++size;
  } else if (llvm::isAlpha(text.front())) {
    size = text.find_if_not(llvm::isAlpha);
  }
  StringRef token = text.take_front(size);
  text = text.drop_front(token.size());
  return token;
}

/// MLIR's parser recurses at each bracket, and at each affine operator. At each
/// extent of a shape, it reads all the later ones again.
static Status checkText(StringRef text) {
  unsigned numBrackets = 0, numOperators = 0, numExtents = 0;
  for (StringRef rest = text; !rest.empty(); rest = rest.ltrim()) {
    StringRef token = takeToken(rest);
    auto isOneOf = [&](StringRef symbols) {
      return token.size() == 1 && symbols.contains(token.front());
    };
    auto getLine = [&] { return text.drop_back(rest.size()).count('\n') + 1; };
    if (isOneOf("([{<") && ++numBrackets > kMaxNesting)
      return Error{formatv("line {0} nests brackets more than {1} deep",
                           getLine(), kMaxNesting)};
    numBrackets -= isOneOf(")]}>") && numBrackets > 0;

    // No affine expression or shape holds one of these.
    if (isOneOf(",:={}<>"))
      numOperators = numExtents = 0;
    // A rank that is less far out gets a diagnostic from act-check-limits.
    if (token == "x" && ++numExtents > kMaxAttributeDepth)
      return Error{formatv("line {0} has a shape whose rank is far above the "
                           "limit of {1}",
                           getLine(), kMaxRank)};
    if ((isOneOf("+-*") || token == "floordiv" || token == "ceildiv" ||
         token == "mod") &&
        ++numOperators > kMaxAttributeDepth)
      return Error{
          formatv("line {0} has an expression of more than {1} operators",
                  getLine(), kMaxAttributeDepth)};
  }
  return {};
}

namespace {
/// Measures IR as it would be with every alias written out, in time that is
/// linear in what it holds. It keeps the first excess that it finds.
class DepthChecker {
public:
  void check(Region &region, unsigned depth);
  void check(Diagnostic &diagnostic);

  Status status;

private:
  struct Size {
    unsigned depth = 1;
    uint64_t numParts = 1;
  };

  template <typename T>
  Size measure(T element, unsigned depthAbove = 0);

  DenseMap<const void *, Size> sizes;
};
} // namespace

template <typename T>
DepthChecker::Size DepthChecker::measure(T element, unsigned depthAbove) {
  if (!element || !status.ok())
    return {};
  // A type that holds itself meets its own entry, and counts as one part.
  auto [entry, isNew] = sizes.try_emplace(element.getAsOpaquePointer());
  Size size = entry->second;
  if (isNew && depthAbove < kMaxAttributeDepth) {
    auto add = [&](auto part) {
      Size inner = measure(part, depthAbove + 1);
      size.depth = std::max(size.depth, inner.depth + 1);
      size.numParts += inner.numParts;
    };
    element.walkImmediateSubElements(add, add);
    sizes[element.getAsOpaquePointer()] = size;
  }
  if (status.ok() && depthAbove + size.depth > kMaxAttributeDepth)
    status = Error{formatv("an attribute, a type or a location nests more than "
                           "{0} deep, with its aliases written out",
                           kMaxAttributeDepth)};
  if (status.ok() && size.numParts > kMaxAttributeParts)
    status = Error{formatv("an attribute, a type or a location has more than "
                           "{0} parts, with its aliases written out",
                           kMaxAttributeParts)};
  return size;
}

void DepthChecker::check(Region &region, unsigned depth) {
  if (depth > kMaxNesting) {
    status = Error{formatv("regions nest more than {0} deep", kMaxNesting)};
    return;
  }
  for (Block &block : region) {
    for (BlockArgument argument : block.getArguments()) {
      measure(argument.getType());
      measure<Attribute>(argument.getLoc());
    }
    for (Operation &op : block) {
      measure<Attribute>(op.getLoc());
      measure<Attribute>(op.getAttrDictionary());
      for (Type type : op.getResultTypes())
        measure(type);
      for (Region &nested : op.getRegions())
        check(nested, depth + 1);
    }
  }
}

/// The message of a parser that fails may hold a type or an attribute.
void DepthChecker::check(Diagnostic &diagnostic) {
  using Kind = DiagnosticArgument::DiagnosticArgumentKind;
  for (const DiagnosticArgument &argument : diagnostic.getArguments()) {
    if (argument.getKind() == Kind::Attribute)
      measure(argument.getAsAttribute());
    else if (argument.getKind() == Kind::Type)
      measure(argument.getAsType());
  }
}

/// Parses `source` for trial, without verifying it or printing any of it.
static Status checkParsed(llvm::MemoryBufferRef source, MLIRContext &context) {
  DepthChecker checker;
  ScopedDiagnosticHandler handler(
      &context, [&](Diagnostic &diagnostic) { checker.check(diagnostic); });
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(source), SMLoc());
  Region region;
  if (succeeded(
          parseSourceFile(sources, &region.emplaceBlock(),
                          ParserConfig(&context, /*verifyAfterParse=*/false))))
    checker.check(region, /*depth=*/0);
  return checker.status;
}

bool act::mayBeModel(StringRef bytes) {
  return bytes.contains(kRegionAttrName);
}

actrt::Result<StringRef> act::screenSource(StringRef bytes,
                                           MLIRContext &context) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"))
    return Error{"the text is UTF-16; save it as UTF-8"};
  // MLIR's lexer takes CRLF, but no byte-order mark.
  bytes.consume_front("\xEF\xBB\xBF");

  llvm::MemoryBufferRef source(bytes, "");
  Status status = isBytecode(source) ? Status() : checkText(bytes);
  if (status.ok())
    status = checkParsed(source, context);
  if (!status.ok())
    return status.error();
  return bytes;
}
