//===- Options.cpp --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The options of --act-select-tiling, checked.
//
//===----------------------------------------------------------------------===//

#include "Options.h"

#include "mlir/AsmParser/AsmParser.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::act;

static constexpr StringLiteral kAuto = "auto";

namespace {
struct Number {
  StringLiteral name;
  std::string SelectTilingPassOptions::*text;
  std::optional<int64_t> TilingOptions::*value;
  StringLiteral expectation;
  bool (*isValid)(int64_t);
};
} // namespace

static constexpr auto isTileExtent = [](int64_t n) {
  return n >= 1 && n <= 65536;
};

static constexpr Number kNumbers[] = {
    {"block-size", &SelectTilingPassOptions::blockSize,
     &TilingOptions::blockSize, "a multiple of 32 from 32 to 1024",
     [](int64_t n) {
       return n > 0 && n <= TargetAttr::kMaxBlockSize &&
              n % TargetAttr::kWarpSize == 0;
     }},
    {"vector-bytes", &SelectTilingPassOptions::vectorBytes,
     &TilingOptions::vectorBytes, "2, 4, 8 or 16",
     [](int64_t n) { return n == 2 || n == 4 || n == 8 || n == 16; }},
    {"unroll", &SelectTilingPassOptions::unroll, &TilingOptions::unroll,
     "a number from 1 to 16", [](int64_t n) { return n >= 1 && n <= 16; }},
    {"tile-rows", &SelectTilingPassOptions::tileRows, &TilingOptions::tileRows,
     "a number from 1 to 65536", isTileExtent},
    {"tile-cols", &SelectTilingPassOptions::tileCols, &TilingOptions::tileCols,
     "a number from 1 to 65536", isTileExtent},
};

/// Reads an option that holds the parameters of an attribute.
template <typename AttrTy>
static LogicalResult parseParameters(StringRef text, AttrTy &attr,
                                     MLIRContext *context) {
  if (text == kAuto)
    return success();
  std::string reason = "expected name=value, with commas between";
  if (llvm::all_of(text, [](char c) {
        return llvm::isAlnum(c) || StringRef("_=,- ").contains(c);
      })) {
    bool isFirst = true;
    ScopedDiagnosticHandler handler(context, [&](Diagnostic &diagnostic) {
      if (std::exchange(isFirst, false))
        reason = diagnostic.str();
    });
    attr = dyn_cast_or_null<AttrTy>(parseAttribute(
        llvm::formatv("#act.{0}<{1}>", AttrTy::getMnemonic(), text).str(),
        context));
  }
  if (attr)
    return success();
  return emitError(UnknownLoc::get(context))
         << "option " << AttrTy::getMnemonic() << "=" << text
         << " is impossible; " << reason;
}

FailureOr<TilingOptions>
TilingOptions::parse(const SelectTilingPassOptions &text,
                     MLIRContext *context) {
  Location loc = UnknownLoc::get(context);
  TilingOptions options;
  for (const Number &number : kNumbers) {
    StringRef given = text.*number.text;
    if (given == kAuto)
      continue;
    int64_t value = 0;
    if (!llvm::to_integer(given, value, /*Base=*/10) || !number.isValid(value))
      return emitError(loc)
             << "option " << number.name << "=" << given
             << " is impossible; expected " << number.expectation;
    options.*number.value = value;
  }
  if (text.variant != kAuto)
    options.variant = text.variant;
  FailureOr<TargetAttr> target = TargetAttr::lookup(text.chip, loc);
  if (failed(target) ||
      failed(parseParameters(text.schedule, options.schedule, context)) ||
      failed(parseParameters(text.wave, options.wave, context)))
    return failure();
  options.target = *target;
  if (options.schedule &&
      (!options.maySpread() || options.asksForTiles() || text.variant != kAuto))
    return emitError(loc) << "option schedule says all that block-size, "
                             "vector-bytes, unroll, tile-rows, tile-cols and "
                             "variant could; give it without them";
  return options;
}

SmallVector<std::pair<StringRef, std::string>> TilingOptions::list() const {
  SmallVector<std::pair<StringRef, std::string>> given;
  auto add = [&](StringRef name, const Twine &setting) {
    given.emplace_back(name, setting.str());
  };
  for (const Number &number : kNumbers)
    if (std::optional<int64_t> value = this->*number.value)
      add(number.name, number.name + "=" + Twine(*value));
  if (!variant.empty())
    add("variant", "variant=" + variant);
  if (schedule)
    add("schedule", "schedule");
  if (wave)
    add("wave", "wave");
  return given;
}
