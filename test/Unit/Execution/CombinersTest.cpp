//===- CombinersTest.cpp --------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Tests reductions that no act op has: maxima, minima and products.
//
//===----------------------------------------------------------------------===//

#include "Support/ExecutionTest.h"

#include <cmath>

using namespace actrt;
using namespace actrt::test;

namespace {
struct Combiner {
  std::string op;
  std::string identity;
  double (*apply)(double, double);
};

using Combiners = ExecutionTest;
} // namespace

ACT_TEST_ON_ALL_DEVICES(Combiners);

static std::vector<Combiner> getCombiners() {
  return {{"arith.maximumf", "0xFF800000",
           [](double a, double b) { return std::max(a, b); }},
          {"arith.minimumf", "0x7F800000",
           [](double a, double b) { return std::min(a, b); }},
          {"arith.mulf", "1.0", [](double a, double b) { return a * b; }}};
}

/// Returns `@f`, which reduces dimension `dim` of a matrix. It gives the
/// result, and the matrix divided by it.
static std::string getSource(const Combiner &combiner, int dim) {
  std::string source = R"(
!x = tensor<?x?xf32>
#all = affine_map<(d0, d1) -> (d0, d1)>
#kept = affine_map<(d0, d1) -> (d$KEPT)>
func.func @f(%x: !x) -> (tensor<?xf32>, !x) {
  %kept = arith.constant $KEPT : index
  %size = tensor.dim %x, %kept : !x
  %empty = tensor.empty(%size) : tensor<?xf32>
  %identity = arith.constant $IDENTITY : f32
  %init = linalg.fill ins(%identity : f32) outs(%empty : tensor<?xf32>) -> tensor<?xf32>
  %all = linalg.reduce { $OP } ins(%x : !x) outs(%init : tensor<?xf32>) dimensions = [$DIM]
  %y = linalg.generic {indexing_maps = [#all, #kept, #all],
                       iterator_types = ["parallel", "parallel"]}
      ins(%x, %all : !x, tensor<?xf32>) outs(%x : !x) {
  ^bb0(%element: f32, %whole: f32, %out: f32):
    %share = arith.divf %element, %whole : f32
    linalg.yield %share : f32
  } -> !x
  return %all, %y : tensor<?xf32>, !x
})";
  source = replaceAll(source, "$KEPT", std::to_string(1 - dim));
  source = replaceAll(source, "$DIM", std::to_string(dim));
  source = replaceAll(source, "$IDENTITY", combiner.identity);
  return replaceAll(source, "$OP", combiner.op);
}

TEST_P(Combiners, ReduceRowsAndColumns) {
  for (const Combiner &combiner : getCombiners()) {
    for (int dim : {0, 1}) {
      for (const Shape &shape : std::vector<Shape>{{301, 40}, {3, 1151}}) {
        // Powers of two have exact products, and few are far from 1.
        Array x(kF32, shape);
        x.fill([&] {
          int exponent =
              random.oneIn(20) ? static_cast<int>(random.integer(-3, 3)) : 0;
          return std::ldexp(random.oneIn(3) ? -1 : 1, exponent);
        });
        std::vector<double> values = x.getValues();
        auto getKept = [&](size_t i) {
          return dim == 0 ? i % shape[1] : i / shape[1];
        };
        std::map<size_t, double> wholes;
        for (size_t i = 0; i < values.size(); ++i)
          if (auto [whole, isFirst] = wholes.emplace(getKept(i), values[i]);
              !isFirst)
            whole->second = combiner.apply(whole->second, values[i]);

        SCOPED_TRACE(combiner.op + " of dimension " + std::to_string(dim));
        Outcome outcome = call(getSource(combiner, dim), {x});
        ASSERT_OK(outcome);
        std::vector<double> all = outcome[0].getValues();
        std::vector<double> shares = outcome[1].getValues();
        for (size_t i = 0; i < values.size(); ++i) {
          ASSERT_EQ(all[getKept(i)], wholes[getKept(i)]);
          ASSERT_EQ(shares[i], values[i] / wholes[getKept(i)]);
        }
      }
    }
  }
}
