//===- Npy.cpp ------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Reads and writes NumPy's `.npy` format.
//
// A file is a magic string, a version, the header's length, the header and the
// elements. The header is a Python dictionary with three keys: `descr`,
// `fortran_order` and `shape`.
//
//===----------------------------------------------------------------------===//

#include "Npy.h"

#include "act/Support/Limits.h"

#include "llvm/ADT/APInt.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/EndianStream.h"

#include <cmath>
#include <cstring>

using namespace mlir::act;
using namespace mlir::act::tool;
using llvm::StringRef;

static constexpr llvm::StringLiteral kMagic = "\x93NUMPY";
/// A header of the highest rank takes under 2 KiB.
static constexpr size_t kMaxHeaderBytes = 1 << 20;
/// The magic string, the version and the header's length come before it.
static constexpr size_t kMaxPreambleBytes = kMagic.size() + 2 + 4;
/// The byte order that this machine has, and the one it has not.
static constexpr char kNativeOrder = llvm::sys::IsBigEndianHost ? '>' : '<';
static constexpr char kSwappedOrder = llvm::sys::IsBigEndianHost ? '<' : '>';

namespace {
struct Header {
  /// I32 stands for integers of any width, and F64 also for `long double`.
  ElementType type = ElementType::F32;
  int64_t width = 0;
  bool isSigned = false;
  bool isSwapped = false;
  bool isFortranOrder = false;
  Shape shape;
  /// Where in the file the elements start, and how much they take.
  uint64_t offset = 0;
  uint64_t numBytes = 0;
};

/// Parses the few Python literals that a header holds.
class HeaderParser {
public:
  HeaderParser(StringRef text, bool wantsIntegers)
      : rest(text), wantsIntegers(wantsIntegers) {}

  Result<Header> parse();

private:
  bool consume(StringRef token) {
    rest = rest.ltrim();
    return rest.consume_front(token);
  }

  std::optional<StringRef> parseString();
  Status parseDescr();
  Status parseOrder();
  Status parseShape();

  StringRef rest;
  bool wantsIntegers;
  Header header;
};
} // namespace

static actrt::Error expected(const llvm::Twine &what) {
  return makeError("the .npy header is malformed: expected " + what);
}

/// Returns what a NumPy type code that is not supported stands for.
static StringRef describeKind(StringRef code) {
  return llvm::StringSwitch<StringRef>(code.take_front())
      .Cases({"i", "u"}, "integers")
      .Case("b", "booleans")
      .Case("c", "complex numbers")
      .Case("f", "floats of an unsupported width")
      .Case("O", "Python objects")
      .Cases({"S", "U"}, "strings")
      .Case("V", "raw bytes")
      .Default("an unsupported type");
}

std::optional<StringRef> HeaderParser::parseString() {
  for (StringRef quote : {"'", "\""}) {
    if (!consume(quote))
      continue;
    if (!rest.contains(quote))
      return std::nullopt;
    StringRef text;
    std::tie(text, rest) = rest.split(quote);
    return text;
  }
  return std::nullopt;
}

Status HeaderParser::parseDescr() {
  if (consume("["))
    return makeError("the array is structured; save one float field of it");
  std::optional<StringRef> descr = parseString();
  if (!descr || !llvm::all_of(*descr, llvm::isPrint))
    return expected("a type after 'descr'");

  header.isSwapped = descr->starts_with(kSwappedOrder);
  StringRef code = descr->ltrim("<>|=");
  if (wantsIntegers) {
    if (!llvm::is_contained<StringRef>(
            {"b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"}, code))
      return makeError("the array has the type '" + *descr +
                       "'; an integer argument needs integers or booleans");
    header.type = ElementType::I32;
    header.width = code.back() - '0';
    header.isSigned = code.front() == 'i';
    return {};
  }
  if (code == "f" + llvm::utostr(sizeof(long double))) {
    header.type = ElementType::F64;
    header.width = sizeof(long double);
    return {};
  }
  if (code == "V1")
    return makeError("the array holds raw bytes ('" + *descr +
                     "'), as NumPy saves several 8-bit types alike; save it "
                     "as float32, which is exact");
  // NumPy saves the bfloat16 of ml_dtypes as two raw bytes.
  auto type = llvm::StringSwitch<std::optional<ElementType>>(code)
                  .Case("f1", ElementType::F8E5M2)
                  .Case("f2", ElementType::F16)
                  .Case("V2", ElementType::BF16)
                  .Case("f4", ElementType::F32)
                  .Case("f8", ElementType::F64)
                  .Default(std::nullopt);
  if (!type)
    return makeError("the array holds " + describeKind(code) + " ('" + *descr +
                     "'); expected float16, bfloat16, float32 or float64");
  header.type = *type;
  header.width = actrt::getByteWidth(*type);
  return {};
}

Status HeaderParser::parseOrder() {
  header.isFortranOrder = consume("True");
  if (!header.isFortranOrder && !consume("False"))
    return expected("True or False after 'fortran_order'");
  return {};
}

Status HeaderParser::parseShape() {
  if (!consume("("))
    return expected("a tuple after 'shape'");
  header.shape.clear();
  while (!consume(")")) {
    int64_t extent = 0;
    if (rest.consumeInteger(10, extent) || extent < 0)
      return expected("an extent from 0 to 2^63 - 1 in 'shape'");
    // Python 2 marked long integers.
    consume("L");
    if (!consume(",") && !rest.starts_with(")"))
      return expected("',' or ')' in 'shape'");
    if (header.shape.size() == kMaxRank)
      return makeError("the array's rank is above " + llvm::Twine(kMaxRank));
    header.shape.push_back(extent);
  }
  return {};
}

Result<Header> HeaderParser::parse() {
  if (!consume("{"))
    return expected("a dictionary");

  llvm::SmallVector<StringRef> missing = {"descr", "fortran_order", "shape"};
  while (!consume("}")) {
    std::optional<StringRef> key = parseString();
    if (!key || !llvm::is_contained(missing, *key) || !consume(":"))
      return expected("'descr', 'fortran_order' and 'shape', once each");
    llvm::erase(missing, *key);

    Status status;
    if (*key == "descr")
      status = parseDescr();
    else if (*key == "shape")
      status = parseShape();
    else
      status = parseOrder();
    if (!status.ok())
      return status.error();
    if (!consume(",") && !rest.starts_with("}"))
      return expected("',' or '}'");
  }
  if (!missing.empty())
    return expected("the key '" + missing.front() + "'");
  return header;
}

/// Parses everything before the elements, for an argument of the given type.
static Result<Header> parseHeader(StringRef file, ElementType type) {
  StringRef bytes = file;
  if (bytes.empty())
    return makeError("the file is empty");
  if (bytes.starts_with("PK"))
    return makeError("this is an .npz archive; save each array with "
                     "numpy.save instead");
  if (!bytes.consume_front(kMagic))
    return makeError("this is not a .npy file");

  actrt::Error truncated = makeError("the file is truncated in its header");
  if (bytes.size() < 2)
    return truncated;
  unsigned version = bytes.bytes_begin()[0];
  if (version < 1 || version > 3)
    return makeError("the file has .npy version " + llvm::Twine(version) +
                     "; expected 1, 2 or 3");
  bytes = bytes.drop_front(2);

  size_t lengthBytes = version == 1 ? 2 : 4;
  if (bytes.size() < lengthBytes)
    return truncated;
  size_t length = version == 1 ? llvm::support::endian::read16le(bytes.data())
                               : llvm::support::endian::read32le(bytes.data());
  bytes = bytes.drop_front(lengthBytes);
  if (length > kMaxHeaderBytes)
    return makeError("the header takes " + countOf(length, "byte") +
                     "; the limit is " + llvm::Twine(kMaxHeaderBytes));
  if (bytes.size() < length)
    return truncated;

  Result<Header> header =
      HeaderParser(bytes.take_front(length), actrt::isInteger(type)).parse();
  if (!header.ok())
    return header;
  Result<int64_t> dense = getDenseBytes(header->shape, header->type);
  if (!dense.ok())
    return dense.error();
  header->offset = file.size() - bytes.size() + length;
  header->numBytes = *dense / actrt::getByteWidth(header->type) *
                     static_cast<uint64_t>(header->width);
  return header;
}

/// Only a shape that the file has the data for gets any memory.
static Status checkSize(const Header &header, uint64_t fileSize) {
  uint64_t held = fileSize - std::min(fileSize, header.offset);
  if (held >= header.numBytes)
    return {};
  return makeError(
      "the file is truncated: " + formatType(header.shape, header.type) +
      " takes " + countOf(header.numBytes, "byte") + ", but it holds " +
      llvm::Twine(held));
}

/// Returns a double that rounds to `type` as `wide` itself would. For a
/// narrower type its last bit stands for all that was cut off, so that no false
/// tie arises.
static double narrow(long double wide, ElementType type) {
  auto nearest = static_cast<double>(wide);
  if (type == ElementType::F64 || !std::isfinite(nearest) || nearest == wide ||
      llvm::bit_cast<uint64_t>(nearest) % 2 != 0)
    return nearest;
  return std::nextafter(nearest, wide > nearest ? INFINITY : -INFINITY);
}

/// Returns the element at `source`, which is about to be rounded to `type`. An
/// integer may be rounded if it is beyond 2^53.
static double readElement(const Header &header, const char *source,
                          ElementType type) {
  alignas(long double) std::array<uint8_t, sizeof(long double)> element = {};
  std::memcpy(element.data(), source, header.width);
  if (header.isSwapped)
    std::reverse(element.begin(), element.begin() + header.width);
  if (header.width == sizeof(long double))
    return narrow(llvm::bit_cast<long double>(element), type);
  if (header.type != ElementType::I32)
    return actrt::loadElement(header.type, element.data());
  llvm::APInt integer(header.width * 8, 0);
  llvm::LoadIntFromMemory(integer, element.data(), header.width);
  return integer.roundToDouble(header.isSigned);
}

Result<Array> tool::parseNpy(StringRef bytes, ElementType type) {
  Result<Header> header = parseHeader(bytes, type);
  if (!header.ok())
    return header.error();
  if (Status status = checkSize(*header, bytes.size()); !status.ok())
    return status.error();
  bytes = bytes.drop_front(header->offset);
  const Shape &shape = header->shape;
  Result<Array> array = Array::allocate(shape, type);
  if (!array.ok())
    return array;

  if (header->isFortranOrder) {
    std::vector<int64_t> strides =
        actrt::getContiguousStrides(Shape(shape.rbegin(), shape.rend()));
    array->setView(shape, {strides.rbegin(), strides.rend()});
  }

  bool isSameType = actrt::isInteger(type)
                        ? header->isSigned && type != ElementType::I1
                        : header->type == type;
  if (isSameType && !header->isSwapped &&
      header->width == actrt::getByteWidth(type)) {
    std::memcpy(array->getData(), bytes.data(), header->numBytes);
    return array;
  }
  for (int64_t i = 0, end = array->getNumElements(); i < end; ++i) {
    double value = readElement(*header, bytes.data() + i * header->width, type);
    array->store(i, value);
    if (actrt::isInteger(type) && array->load(i) != value)
      return makeError("the array holds " + formatValue(value, type) +
                       ", which does not fit in " + actrt::getName(type));
    if (actrt::isInteger(type) && std::fabs(value) >= 0x1p53)
      return makeError("the array holds integers of 2^53 and more; save it as "
                       "int64 in this machine's byte order");
  }
  return array;
}

Result<Array> tool::readNpy(InputFile &file, ElementType type) {
  Result<StringRef> bytes = file.readFirst(kMaxPreambleBytes + kMaxHeaderBytes);
  if (!bytes.ok())
    return bytes.error();
  Result<Header> header = parseHeader(*bytes, type);
  if (!header.ok())
    return header.error();
  if (std::optional<uint64_t> size = file.getSize())
    if (Status status = checkSize(*header, *size); !status.ok())
      return status.error();
  bytes = file.readFirst(llvm::SaturatingAdd(header->offset, header->numBytes));
  if (!bytes.ok())
    return bytes.error();
  return parseNpy(*bytes, type);
}

static void writeHeader(const Shape &shape, ElementType type,
                        llvm::raw_ostream &os) {
  std::string text;
  llvm::raw_string_ostream dictionary(text);
  dictionary << "{'descr': '" << kNativeOrder
             << (type == ElementType::I1  ? 'b'
                 : actrt::isInteger(type) ? 'i'
                                          : 'f')
             << actrt::getByteWidth(type)
             << "', 'fortran_order': False, 'shape': (";
  llvm::interleaveComma(shape, dictionary);
  dictionary << (shape.size() == 1 ? ",), }" : "), }");

  // The format pads the header so that the elements start at a multiple of 64.
  size_t prefix = kMagic.size() + 2 + sizeof(uint16_t);
  text.resize(llvm::alignTo(prefix + text.size() + 1, 64) - prefix, ' ');
  text.back() = '\n';

  os << kMagic << '\1' << '\0';
  llvm::support::endian::write<uint16_t>(os, text.size(),
                                         llvm::endianness::little);
  os << text;
}

void tool::writeNpy(const Array &array, llvm::raw_ostream &os) {
  ElementType type = array.getType();
  bool isWidened = type == ElementType::BF16 ||
                   (actrt::getByteWidth(type) == 1 && !actrt::isInteger(type));
  if (isWidened)
    type = ElementType::F32;
  int64_t width = actrt::getByteWidth(type);
  Shape shape = array.getShape();
  if (!shape.empty())
    shape.back() *= actrt::getFormat(array.getType()).getLanes();
  writeHeader(shape, type, os);

  if (!isWidened &&
      array.getStrides() == actrt::getContiguousStrides(array.getShape())) {
    os.write(array.getData(), array.getNumElements() * width);
    return;
  }
  for (Cursor cursor(array); !cursor.isDone(); cursor.advance()) {
    if (isWidened)
      llvm::support::endian::write(os, static_cast<float>(cursor.load()),
                                   llvm::endianness::native);
    else
      os.write(array.at(cursor.getOffset()), width);
  }
}
