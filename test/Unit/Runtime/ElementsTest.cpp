//===- ElementsTest.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Tests the conversions between doubles and stored elements.
//
//===----------------------------------------------------------------------===//

#include "act/Runtime/Elements.h"

#include <gtest/gtest.h>

#include <cmath>
#include <map>

using namespace actrt;

static uint16_t narrow(double value, ElementType type) {
  uint16_t bits = 0;
  storeElement(value, type, &bits);
  return bits;
}

static double widen(uint16_t bits, ElementType type) {
  return loadElement(type, &bits);
}

TEST(Elements, ReadsKnownEncodings) {
  EXPECT_EQ(widen(0x3c00, ElementType::F16), 1);
  EXPECT_EQ(widen(0x0001, ElementType::F16), 0x1p-24);
  EXPECT_EQ(widen(0xfbff, ElementType::F16), -65504);
  EXPECT_EQ(widen(0x7c00, ElementType::F16), INFINITY);
  EXPECT_TRUE(std::isnan(widen(0x7c01, ElementType::F16)));
  // A bf16 is the upper half of an f32.
  for (uint32_t bits = 0; bits <= 0x7f80; ++bits) {
    uint32_t wide = bits << 16;
    ASSERT_EQ(widen(bits, ElementType::BF16),
              loadElement(ElementType::F32, &wide));
  }
}

TEST(Elements, RoundsOnceToNearestEven) {
  for (ElementType type : {ElementType::F16, ElementType::BF16}) {
    for (uint16_t low = 0; std::isfinite(widen(low, type)); ++low) {
      SCOPED_TRACE(low);
      double value = widen(low, type);
      // Infinity stands one step past the largest number.
      double step = std::isinf(widen(low + 1, type))
                        ? value - widen(low - 1, type)
                        : widen(low + 1, type) - value;
      double tie = value + step / 2;
      ASSERT_EQ(narrow(value, type), low);
      ASSERT_EQ(narrow(-value, type), low | 0x8000);
      ASSERT_EQ(narrow(tie, type), low + low % 2);
      // Rounding to f32 first would turn these two into the tie.
      ASSERT_EQ(narrow(std::nextafter(tie, 0), type), low);
      ASSERT_EQ(narrow(std::nextafter(tie, INFINITY), type), low + 1);
    }
    EXPECT_EQ(widen(narrow(-1e300, type), type), -INFINITY);
    EXPECT_EQ(narrow(5e-324, type), 0);
    EXPECT_TRUE(std::isnan(widen(narrow(NAN, type), type)));
  }
}

TEST(Elements, StoresWideTypes) {
  float single = 0;
  storeElement(0.1, ElementType::F32, &single);
  EXPECT_EQ(single, 0.1F);
  double wide = 0;
  storeElement(0.1, ElementType::F64, &wide);
  EXPECT_EQ(loadElement(ElementType::F64, &wide), 0.1);
}

TEST(Elements, RoundsToFp8) {
  for (auto [type, largest] : {std::pair(ElementType::F8E4M3FN, 448.0),
                               std::pair(ElementType::F8E5M2, 57344.0)}) {
    uint16_t low = 0;
    for (; widen(low, type) < largest; ++low) {
      double tie = (widen(low, type) + widen(low + 1, type)) / 2;
      ASSERT_EQ(narrow(-widen(low, type), type), low | 0x80);
      ASSERT_EQ(narrow(tie, type), low + low % 2);
    }
    EXPECT_EQ(widen(low, type), largest);
    EXPECT_EQ(narrow(largest, type), low);
    EXPECT_TRUE(std::isnan(widen(narrow(NAN, type), type)));
  }
  EXPECT_EQ(widen(1, ElementType::F8E4M3FN), 0x1p-9);
  EXPECT_EQ(widen(1, ElementType::F8E5M2), 0x1p-16);
  for (double overflow : {465.0, 511.0, 1e9})
    EXPECT_EQ(narrow(overflow, ElementType::F8E4M3FN), 0x7f);
  EXPECT_EQ(narrow(61440, ElementType::F8E5M2), 0x7c);
}

TEST(Elements, SaturatesIntegers) {
  for (auto [value, expected] : std::map<double, int32_t>{
           {-7, -7}, {2.5, 2}, {1e10, INT32_MAX}, {-INFINITY, INT32_MIN}}) {
    int32_t stored = 0;
    storeElement(value, ElementType::I32, &stored);
    EXPECT_EQ(stored, expected);
    EXPECT_EQ(loadElement(ElementType::I32, &stored), expected);
  }
}

TEST(Elements, HoldsTwoFp4InAByte) {
  constexpr ElementType kType = ElementType::F4E2M1FNx2;
  constexpr double kNumbers[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
  EXPECT_EQ(getByteWidth(kType), 1);
  for (uint8_t code = 0; code < 8; ++code) {
    uint8_t byte = code | (15 - code) << 4;
    EXPECT_EQ(loadElement(kType, &byte, 0), kNumbers[code]);
    EXPECT_EQ(loadElement(kType, &byte, 1), -kNumbers[7 - code]);
    EXPECT_EQ(narrow(kNumbers[code], kType), code * 0x11);
  }
  EXPECT_EQ(widen(narrow(2.5, kType), kType), 2);
  EXPECT_EQ(widen(narrow(-100, kType), kType), -6);
}

TEST(Elements, HoldsPowersOfTwo) {
  constexpr ElementType kType = ElementType::F8E8M0FNU;
  for (int code = 0; code < 255; ++code) {
    EXPECT_EQ(widen(code, kType), std::ldexp(1.0, code - 127));
    EXPECT_EQ(narrow(std::ldexp(1.25, code - 127), kType), code);
  }
  EXPECT_TRUE(std::isnan(widen(255, kType)));
  EXPECT_EQ(narrow(0, kType), 0);
  EXPECT_EQ(narrow(-1, kType), 255);
}

TEST(Elements, SaturateAtTheirLargestNumber) {
  for (const ElementFormat &format : kFormats) {
    if (format.largest == 0)
      continue;
    double largest = 0;
    for (uint16_t bits = 0; bits < 256; ++bits)
      if (double number = widen(bits, format.type); std::isfinite(number))
        largest = std::max(largest, number);
    EXPECT_EQ(format.largest, largest) << format.name;
  }
}
