//===- ShapeInferenceTest.cpp ---------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Asks for shapes through InferShapedTypeOpInterface, as a host would.
//
//===----------------------------------------------------------------------===//

#include "act/Dialect/Act/IR/ActOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Parser/Parser.h"

#include <gmock/gmock.h>

using namespace mlir;
using testing::ElementsAre;

namespace {
struct ShapeInferenceTest : testing::Test {
  ShapeInferenceTest() {
    context.loadDialect<act::ActDialect, func::FuncDialect>();
  }

  LogicalResult infer(Operation *op,
                      ValueShapeRange::ValueShapeMapFn getKnown = nullptr) {
    shapes.clear();
    return cast<InferShapedTypeOpInterface>(op).inferReturnTypeComponents(
        &context, std::nullopt, ValueShapeRange(op->getOperands(), getKnown),
        op->getRawDictionaryAttrs(), op->getPropertiesStorage(),
        op->getRegions(), shapes);
  }

  MLIRContext context;
  SmallVector<ShapedTypeComponents> shapes;
};
} // namespace

TEST_F(ShapeInferenceTest, AgreesWithTheDeclaredTypesOfEveryOp) {
  auto module = parseSourceFile<ModuleOp>(FROZEN_MODULE, &context);
  ASSERT_TRUE(module);
  int numOps = 0;
  module->walk([&](ReifyRankedShapedTypeOpInterface op) {
    SCOPED_TRACE(op->getName().getStringRef().str());
    ++numOps;
    ASSERT_TRUE(isa<InferShapedTypeOpInterface>(*op));
    ASSERT_TRUE(succeeded(infer(op)));
    ASSERT_EQ(shapes.size(), op->getNumResults());
    for (auto [shape, type] : llvm::zip(shapes, op->getResultTypes())) {
      auto tensor = dyn_cast<RankedTensorType>(type);
      EXPECT_EQ(shape.getDims(),
                tensor ? tensor.getShape() : ArrayRef<int64_t>());
      if (Type element = shape.getElementType())
        EXPECT_TRUE(element == getElementTypeOrSelf(type));
    }
  });
  EXPECT_EQ(numOps, 25);
}

TEST_F(ShapeInferenceTest, UsesWhatTheCallerKnows) {
  auto module = parseSourceString<ModuleOp>(R"(
    func.func @f(%x: tensor<?x?xf32>) {
      %a, %b = act.split %x layout(halves) : tensor<?x?xf32>
      return
    })",
                                            &context);
  ASSERT_TRUE(module);
  Operation *split =
      &cast<func::FuncOp>(module->getBody()->front()).front().front();

  ShapedTypeComponents known(ArrayRef<int64_t>{3, 8});
  auto getKnown = [&](Value) { return ShapeAdaptor(known); };
  ASSERT_TRUE(succeeded(infer(split, getKnown)));
  EXPECT_THAT(shapes[1].getDims().vec(), ElementsAre(3, 4));

  known = ShapedTypeComponents(ArrayRef<int64_t>());
  EXPECT_TRUE(failed(infer(split, getKnown)));
  known = ShapedTypeComponents();
  EXPECT_TRUE(failed(infer(split, getKnown)));
}
