//===- Tiling.cpp ---------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The valid tilings, as options and as an attribute.
//
//===----------------------------------------------------------------------===//

#include "Tiling.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace mlir::act;

static constexpr StringLiteral kTilingAttrName = "act.tiling";
static constexpr StringLiteral kMaySpreadKey = "may_spread";

namespace {
struct Field {
  std::optional<int64_t> Tiling::*member;
  StringLiteral option;
  StringLiteral key;
  StringLiteral expectation;
  bool (*isValid)(int64_t);
};
} // namespace

static constexpr auto isTileExtent = [](int64_t n) {
  return n >= 1 && n <= 65536;
};

static constexpr Field kFields[] = {
    {&Tiling::blockSize, "block-size", "block_size",
     "a multiple of 32 from 32 to 1024",
     [](int64_t n) {
       return n >= kWarpSize && n <= 1024 && n % kWarpSize == 0;
     }},
    {&Tiling::vectorBytes, "vector-bytes", "vector_bytes", "2, 4, 8 or 16",
     [](int64_t n) { return n == 2 || n == 4 || n == 8 || n == 16; }},
    {&Tiling::unroll, "unroll", "unroll", "a number from 1 to 16",
     [](int64_t n) { return n >= 1 && n <= 16; }},
    {&Tiling::tileRows, "tile-rows", "tile_rows", "a number from 1 to 65536",
     isTileExtent},
    {&Tiling::tileCols, "tile-cols", "tile_cols", "a number from 1 to 65536",
     isTileExtent},
};

FailureOr<Tiling> Tiling::parse(ArrayRef<std::string> options, Location loc) {
  Tiling tiling;
  for (auto [field, text] : llvm::zip_equal(kFields, options)) {
    if (text == "auto")
      continue;
    int64_t value = 0;
    if (!llvm::to_integer(text, value, /*Base=*/10) || !field.isValid(value))
      return emitError(loc) << "option " << field.option << "=" << text
                            << " is impossible; expected " << field.expectation;
    tiling.*field.member = value;
  }
  return tiling;
}

FailureOr<Tiling> Tiling::read(Operation *op) {
  Tiling tiling;
  auto attr = op->getAttrOfType<DictionaryAttr>(kTilingAttrName);
  for (const Field &field : kFields) {
    auto value = attr ? attr.getAs<IntegerAttr>(field.key) : nullptr;
    if (!value)
      continue;
    if (!value.getType().isSignlessInteger(64) ||
        !field.isValid(value.getInt()))
      return emitError(op->getLoc()) << field.key << " in '" << kTilingAttrName
                                     << "' must be " << field.expectation;
    tiling.*field.member = value.getInt();
  }
  if (!tiling.blockSize || !tiling.vectorBytes || !tiling.unroll)
    return emitError(op->getLoc())
           << "this linalg op has no complete '" << kTilingAttrName
           << "'; run --act-select-tiling first";
  tiling.maySpread = attr.contains(kMaySpreadKey);
  return tiling;
}

void Tiling::write(Operation *op) const {
  Builder builder(op);
  NamedAttrList entries;
  for (const Field &field : kFields)
    if (std::optional<int64_t> value = this->*field.member)
      entries.set(field.key, builder.getI64IntegerAttr(*value));
  if (maySpread)
    entries.set(kMaySpreadKey, builder.getUnitAttr());
  op->setAttr(kTilingAttrName, entries.getDictionary(op->getContext()));
}
