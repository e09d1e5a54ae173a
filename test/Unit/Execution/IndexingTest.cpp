//===- IndexingTest.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Tests that no op addresses an element outside its tensor. The fixture fails a
// test in which a refused call writes anything.
//
//===----------------------------------------------------------------------===//

#include "Support/ExecutionTest.h"

using namespace actrt;
using namespace actrt::test;
using std::to_string;

namespace {
/// Returns 0, 1, 2 and so on.
Array count(const Shape &shape) {
  return Array(kF32, shape).fill([next = 0.0]() mutable { return next++; });
}

/// Returns `@f`, in which `!v` and `!m` are any f32 vector and matrix, `%c0`
/// and `%c1` are constants, and `%nI` is the first extent of argument I.
std::string define(const std::vector<std::string> &arguments,
                   const std::string &body, const std::string &result) {
  std::string prologue = "%c0 = arith.constant 0 : index\n"
                         "%c1 = arith.constant 1 : index\n";
  for (size_t i = 0; i < arguments.size(); ++i)
    prologue += replaceAll("%nI = tensor.dim %aI, %c0 : ", "I", to_string(i)) +
                arguments[i] + "\n";
  return "!v = tensor<?xf32>\n!m = tensor<?x?xf32>\n" +
         makeFunction(arguments, prologue + body, {"%y"}, {result});
}

/// Returns a generic that copies `%a0` at `index` for each (i, j) of `%a1`.
std::string gather(const std::string &index) {
  return define({"!m", "!m"},
                "%y = linalg.generic {indexing_maps = [affine_map<(i, j) -> (" +
                    index + R"()>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]} ins(%a0 : !m) outs(%a1 : !m) {
    ^bb0(%x: f32, %unused: f32): linalg.yield %x : f32 } -> !m)",
                "!m");
}

class Indexing : public ExecutionTest {
protected:
  /// Returns the error of a call that is given memory for its result.
  std::string refuse(const std::string &source, const Arrays &arguments,
                     const Shape &result) {
    return describe(call(source, arguments, {Array::poisoned(kF32, result)}));
  }

  void expectValues(const std::string &source, const Arrays &arguments,
                    const std::vector<double> &values) {
    Outcome outcome = call(source, arguments);
    ASSERT_OK(outcome);
    EXPECT_EQ(outcome[0].getValues(), values);
  }
};
} // namespace

#define EXPECT_ENDS(message, text)                                             \
  EXPECT_THAT(message, ::testing::ContainsRegex(text "(\n|$)"))

ACT_TEST_ON_ALL_DEVICES(Indexing);

TEST_P(Indexing, StaticSliceOfADynamicTensor) {
  std::string source = define(
      {"!v"}, "%y = tensor.extract_slice %a0[4] [8] [1] : !v to tensor<8xf32>",
      "tensor<8xf32>");
  EXPECT_EQ(refuse(source, {count({6})}, {8}),
            "'tensor.extract_slice' needs the end of its slice to lie within "
            "dimension 0 of argument 0: 12 versus 6");
  EXPECT_ENDS(refuse(source, {count({11})}, {8}), "12 versus 11");
  expectValues(source, {count({12})}, {4, 5, 6, 7, 8, 9, 10, 11});
}

TEST_P(Indexing, EverySmallSlice) {
  // The other arguments' extents, less 4, are the offset, size and stride.
  std::string source = define({"!v", "!v", "!v", "!v"}, R"(
    %c4 = arith.constant 4 : index
    %offset = arith.subi %n1, %c4 : index
    %size = arith.subi %n2, %c4 : index
    %stride = arith.subi %n3, %c4 : index
    %y = tensor.extract_slice %a0[%offset] [%size] [%stride] : !v to !v)",
                              "!v");
  for (int64_t extent : {0, 1, 5})
    for (int64_t offset = -1; offset <= 6; ++offset)
      for (int64_t size = -1; size <= 6; ++size)
        for (int64_t stride = -2; stride <= 2; ++stride) {
          SCOPED_TRACE(testing::PrintToString(
              std::vector{extent, offset, size, stride}));
          bool isValid = offset >= 0 && size >= 0;
          std::vector<double> indices;
          for (int64_t i = 0; i < size; ++i) {
            int64_t index = offset + i * stride;
            isValid &= index >= 0 && index < extent;
            indices.push_back(static_cast<double>(index));
          }
          Arrays arguments = {count({extent}), count({offset + 4}),
                              count({size + 4}), count({stride + 4})};
          if (isValid)
            expectValues(source, arguments, indices);
          else
            EXPECT_THAT(refuse(source, arguments, {std::max<int64_t>(size, 0)}),
                        testing::StartsWith("'tensor.extract_slice' needs"));
        }
}

TEST_P(Indexing, SlicesThatOverflow) {
  // `%huge` is the number times the extent of the second argument, which is 1.
  auto slice = [&](int64_t number, const std::string &range, int64_t size) {
    std::string type = "tensor<" + to_string(size) + "xf32>";
    return refuse(define({"!v", "!v"},
                         "%k = arith.constant " + to_string(number) +
                             " : index\n%huge = arith.muli %k, %n1 : index\n"
                             "%y = tensor.extract_slice %a0" +
                             range + " : !v to " + type,
                         type),
                  {count({6}), count({1})}, {size});
  };
  EXPECT_ENDS(slice(INT64_MAX, "[%huge] [2] [1]", 2),
              "9223372036854775807 versus 6");
  EXPECT_ENDS(slice(INT64_MIN, "[%huge] [2] [1]", 2),
              "0 versus -9223372036854775808");
  // The last index would wrap to 0.
  EXPECT_THAT(slice(int64_t{1} << 62, "[0] [5] [%huge]", 5),
              testing::HasSubstr("overflowing: 4611686018427387904 versus"));
  EXPECT_THAT(slice(0, "[0] [5] [4611686018427387904]", 5),
              testing::HasSubstr("overflowing: 4611686018427387904 versus"));
  EXPECT_ENDS(slice(INT64_MIN, "[0] [3] [%huge]", 3),
              "versus -9223372036854775808");
}

TEST_P(Indexing, SliceOfAComputedTensor) {
  std::string source = define({"!m", "!v"}, R"(
    %twice = arith.addf %a0, %a0 : !m
    %y = tensor.extract_slice %twice[1, 0] [1, %n1] [1, 2] : !m to tensor<1x?xf32>)",
                              "tensor<1x?xf32>");
  expectValues(source, {count({2, 5}), count({3})}, {10, 14, 18});
  EXPECT_ENDS(refuse(source, {count({2, 4}), count({3})}, {1, 3}),
              "dimension 1 of its operand 0: 5 versus 4");
  EXPECT_ENDS(refuse(source, {count({1, 5}), count({3})}, {1, 3}),
              "dimension 0 of its operand 0: 1 versus 1");
}

TEST_P(Indexing, SliceThatConstantsRuleOut) {
  EXPECT_ERROR(compile(define({"tensor<6xf32>"}, R"(
    %any = tensor.cast %a0 : tensor<6xf32> to !v
    %g = act.gelu %any : !v
    %y = tensor.extract_slice %g[4] [8] [1] : !v to tensor<8xf32>)",
                              "tensor<8xf32>")),
               "12 versus 6");
}

TEST_P(Indexing, Insertions) {
  // The parts, then tensors that give the sizes of the slices and of the whole.
  std::string source = define({"!m", "!m", "!m", "!m"}, R"(
    %half = tensor.dim %a2, %c1 : !m
    %width = tensor.dim %a3, %c1 : !m
    %whole = tensor.empty(%n3, %width) : !m
    %first = tensor.insert_slice %a0 into %whole[0, 0] [%n2, %half] [1, 1] : !m into !m
    %y = tensor.insert_slice %a1 into %first[0, %half] [%n2, %half] [1, 1] : !m into !m)",
                              "!m");
  Array part = count({2, 2});
  auto pack = [&](const Shape &second, const Shape &whole) {
    return refuse(source, {part, count(second), part, count(whole)}, whole);
  };
  expectValues(source, {part, part, part, count({2, 4})},
               {0, 1, 0, 1, 2, 3, 2, 3});
  EXPECT_EQ(pack({2, 2}, {2, 3}),
            "'tensor.insert_slice' needs the end of its slice to lie within "
            "dimension 1 of its operand 1: 4 versus 3");
  EXPECT_ENDS(pack({2, 2}, {1, 4}), "2 versus 1");
  // What no insertion covers is zero.
  expectValues(source, {part, part, part, count({3, 4})},
               {0, 1, 0, 1, 2, 3, 2, 3, 0, 0, 0, 0});
  EXPECT_ENDS(pack({2, 1}, {2, 4}), "argument 1 and its slice: 1 versus 2");
  EXPECT_ENDS(pack({2, 3}, {2, 4}), "argument 1 and its slice: 3 versus 2");
}

TEST_P(Indexing, SizesThatCannotBe) {
  for (const char *make : {"tensor.empty(%size, %size) : !m",
                           "tensor.splat %zero[%size, %size] : !m"}) {
    // A sum, so that no result has the size.
    std::string source = define({"!v", "!v"},
                                R"(
      %zero = arith.constant 0.0 : f32
      %difference = arith.subi %n0, %n1 : index
      %square = arith.muli %n0, %n0 : index
      %size = arith.muli %difference, %square : index
      %made = )" + std::string(make) +
                                    R"(
      %start = arith.constant dense<0.0> : tensor<f32>
      %y = linalg.reduce { arith.addf } ins(%made : !m)
          outs(%start : tensor<f32>) dimensions = [0, 1])",
                                "tensor<f32>");
    EXPECT_ENDS(refuse(source, {count({1}), count({3})}, {}), "0 versus -2");
    // 2^32 by 2^32 elements would wrap to none.
    EXPECT_ENDS(refuse(source, {count({2048}), count({1024})}, {}),
                "4294967296 versus 16777216");
  }
}

TEST_P(Indexing, Reshapes) {
  std::string source = define({"!v", "!v"}, R"(
    %y = tensor.expand_shape %a0 [[0, 1]] output_shape [%n1, 1] : !v into tensor<?x1xf32>)",
                              "tensor<?x1xf32>");
  expectValues(source, {count({3}), count({3})}, {0, 1, 2});
  EXPECT_ENDS(refuse(source, {count({3}), count({5})}, {5, 1}), "3 versus 5");

  source = define({"!v"}, R"(
    %c32 = arith.constant 32 : index
    %groups = arith.divsi %n0, %c32 : index
    %cut = tensor.expand_shape %a0 [[0, 1]] output_shape [%groups, 32] : !v into tensor<?x32xf32>
    %y = tensor.collapse_shape %cut [[0, 1]] : tensor<?x32xf32> into !v)",
                  "!v");
  expectValues(source, {count({64})}, count({64}).getValues());
  EXPECT_ENDS(refuse(source, {count({70})}, {64}), "70 versus 64");
}

TEST_P(Indexing, EveryWayToClaimAnExtent) {
  for (const char *body : {
           R"(%e = tensor.empty(%n0) : !v
              %copy = linalg.abs ins(%a0 : !v) outs(%e : !v) -> !v
              %y = tensor.cast %copy : !v to tensor<4xf32>)",
           R"(%all = tensor.extract_slice %a0[0] [%n0] [1] : !v to !v
              %y = tensor.cast %all : !v to tensor<4xf32>)",
           R"(%any = tensor.cast %a0 : !v to tensor<*xf32>
              %y = tensor.cast %any : tensor<*xf32> to tensor<4xf32>)",
           "%y = tensor.concat dim(0) %a0 : (!v) -> tensor<4xf32>",
           R"(%zero = arith.constant 0.0 : f32
              %y = tensor.pad %a0 low[0] high[0] {
              ^bb0(%i: index): tensor.yield %zero : f32 } : !v to tensor<4xf32>)",
       }) {
    SCOPED_TRACE(body);
    std::string source = define({"!v"}, body, "tensor<4xf32>");
    expectValues(source, {count({4})}, {0, 1, 2, 3});
    EXPECT_ENDS(refuse(source, {count({3})}, {4}), "3 versus 4");
  }
}

TEST_P(Indexing, ElementOfAConstant) {
  std::string source = define({"!v"}, R"(
    %all = arith.constant dense<2.0> : tensor<4xf32>
    %y = tensor.extract %all[%n0] : tensor<4xf32>)",
                              "f32");
  expectValues(source, {count({3})}, {2});
  EXPECT_ENDS(refuse(source, {count({7})}, {}), "7 versus 4");
}

TEST_P(Indexing, ConstantIndexInAMap) {
  std::string source = gather("0, j");
  expectValues(source, {count({3, 2}), count({2, 2})}, {0, 1, 0, 1});
  expectValues(source, {count({0, 2}), count({0, 2})}, {});
  EXPECT_ENDS(refuse(source, {count({0, 2}), count({2, 2})}, {2, 2}),
              "dimension 0 of argument 0: 0 versus 0");
}

TEST_P(Indexing, GroupsInAMap) {
  std::string source = gather("i, j floordiv 32");
  std::vector<double> groups(32, 0);
  groups.resize(64, 1);
  expectValues(source, {count({1, 2}), count({1, 64})}, groups);
  EXPECT_ENDS(refuse(source, {count({1, 2}), count({1, 96})}, {1, 96}),
              "each group in dimension 1 of argument 0: 3 versus 2");
  EXPECT_ENDS(refuse(source, {count({1, 2}), count({1, 70})}, {1, 70}),
              "whole groups of 32: 70 versus 64");
}

TEST_P(Indexing, OtherIndicesDoNotCompile) {
  for (const char *index : {"i, j + 1", "i, i + j", "i, j * 2", "i, j mod 2"})
    EXPECT_ERROR(compile(gather(index)), "this linalg op cannot be compiled");
}

TEST_P(Indexing, SingleElements) {
  std::string source = define({"!v"}, R"(
    %second = tensor.extract %a0[%c1] : !v
    %y = tensor.splat %second : tensor<2xf32>)",
                              "tensor<2xf32>");
  expectValues(source, {count({3})}, {1, 1});
  EXPECT_ENDS(refuse(source, {count({1})}, {2}), "1 versus 1");
}

TEST_P(Indexing, ConstantTensors) {
  std::string source = define({"tensor<?x2xf32>"}, R"(
    %all = arith.constant dense<[[1.0, 2.0, 3.0]]> : tensor<1x3xf32>
    %two = tensor.extract_slice %all[0, %n0] [1, 2] [1, 1] : tensor<1x3xf32> to tensor<1x2xf32>
    %y = act.modulate %a0, %two : (tensor<?x2xf32>, tensor<1x2xf32>) -> tensor<?x2xf32>)",
                              "tensor<?x2xf32>");
  expectValues(source, {Array::of(kF32, {1, 2}, {1, 10})}, {3, 40});
  EXPECT_ENDS(refuse(source, {count({2, 2})}, {2, 2}), "4 versus 3");
}
