//===- ProgramTest.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Tests what the launcher passes to kernels, and which calls it refuses.
//
//===----------------------------------------------------------------------===//

#include "ManifestBuilder.h"
#include "act/Runtime/Evaluator.h"

#include <cmath>

using namespace actrt;
using namespace actrt::test;
using testing::ElementsAre;

namespace {

/// `f` copies a matrix with one block per row.
class ProgramTest : public LaunchTest {
protected:
  ProgramTest() {
    KernelOperand x = f.read(f.addMatrix());
    f.addLaunch({x, f.write(f.addResult(x))}).gridSize = x.view.extents[0];
  }

  Call call = {{at(0, {2, 3})}, {at(100, {2, 3})}};
  Tensor &argument = std::get<Tensor>(call.arguments[0]);
  Tensor &result = call.results[0];
};

} // namespace

static int64_t getBits(double value) {
  int64_t bits = 0;
  std::memcpy(&bits, &value, sizeof(bits));
  return bits;
}

TEST_F(LaunchTest, EvaluatesEveryInstruction) {
  struct Case {
    Opcode opcode;
    int64_t lhs, rhs, expected;
  };
  const Case cases[] = {
      {Opcode::Add, INT64_MAX, 1, INT64_MIN},
      {Opcode::Sub, 3, 5, -2},
      {Opcode::Mul, INT64_MAX, 2, -2},
      {Opcode::DivU, -2, 2, INT64_MAX},
      {Opcode::DivU, 7, 0, 0},
      {Opcode::CeilDivU, 7, 2, 4},
      {Opcode::CeilDivU, 8, 2, 4},
      {Opcode::CeilDivU, -1, 2, INT64_MIN},
      {Opcode::CeilDivU, 0, 2, 0},
      {Opcode::CeilDivU, 7, 0, 0},
      {Opcode::ShrU, -1, 62, 3},
      {Opcode::ShrU, -1, 64, 0},
      {Opcode::MinS, -1, 1, -1},
      {Opcode::MaxS, -1, 1, 1},
      {Opcode::And, 6, 3, 2},
      {Opcode::Or, 6, 3, 7},
      {Opcode::Xor, 6, 3, 5},
      {Opcode::Eq, 4, 4, 1},
      {Opcode::Ne, 4, 4, 0},
      {Opcode::LtS, -1, 0, 1},
      {Opcode::LtS, 0, 0, 0},
      {Opcode::LeS, 0, 0, 1},
      {Opcode::LeS, 0, -1, 0},
      {Opcode::LeF, getBits(0.0), getBits(-0.0), 1},
      {Opcode::LeF, getBits(-1), getBits(-2), 0},
      {Opcode::LeF, getBits(0), getBits(NAN), 0},
      {Opcode::Select, 2, 9, 9},
      {Opcode::Select, 0, 9, -7},
  };
  std::vector<KernelOperand> operands;
  std::vector<int64_t> expected;
  for (const Case &c : cases) {
    ValueId value =
        f.emit(c.opcode, f.constant(c.lhs), f.constant(c.rhs), f.constant(-7));
    operands.push_back({KernelOperand::Kind::Integer, value, {}});
    expected.push_back(c.expected);
  }
  f.addLaunch(operands);
  ASSERT_OK(launch({}));
  EXPECT_EQ(records.at(0).parameters, expected);
}

TEST_F(LaunchTest, RoundsAndChecksScalars) {
  f.arguments.push_back({ElementType::BF16, true, {}});
  ValueId limit = f.emit(Opcode::Scalar, 0);
  f.checks.push_back({f.emit(Opcode::LeF, f.constant(0), limit), "bad limit"});
  f.addLaunch({{KernelOperand::Kind::Scalar, 0, {}},
               {KernelOperand::Kind::Integer, limit, {}}});

  ASSERT_OK(launch({{1.501}, {}}));
  EXPECT_THAT(records.at(0).parameters, ElementsAre(0x3fc0, getBits(1.5)));
  EXPECT_EQ(describe(launch({{-1.0}, {}})), "bad limit: got -1");
  EXPECT_EQ(describe(launch({{std::nan("")}, {}})), "bad limit: got nan");
  EXPECT_ERROR(launch({{at(0, {})}, {}}), "is a tensor, but its type is bf16");
}

TEST_F(LaunchTest, IncrementalEvaluationFollowsAddressesAndLayouts) {
  ValueId rows = f.emit(Opcode::Extent, f.addMatrix(), 0);
  ValueId end = f.emit(Opcode::Add, f.emit(Opcode::Address, 0), rows);
  ValueId excess = f.emit(Opcode::And, end, f.constant(15));
  ValueId isAligned = f.emit(Opcode::Eq, excess, f.constant(0));
  f.emit(Opcode::Select, isAligned, f.emit(Opcode::Sub, end, excess), rows);

  IncrementalEvaluator evaluator(f);
  Values values;
  for (int64_t numRows : {16, 4})
    for (int offset : {0, 0, 4, 1, 5, 3, 0}) {
      std::vector<Argument> arguments = {at(offset, {numRows, 3})};
      evaluator.update(arguments, {}, values);
      EXPECT_EQ(values, evaluate(f, arguments, {}));
    }
}

TEST_F(ProgramTest, PassesViewsAsMemRefDescriptors) {
  argument = at(20, {2, 3}, {-8, 2});
  f.launches[0].operands.push_back(
      {KernelOperand::Kind::Integer, f.emit(Opcode::Address, 1), {}});
  ASSERT_OK(launch(call, &call));
  ASSERT_EQ(records.size(), 1U);
  EXPECT_EQ(records[0].gridSize, 2);
  EXPECT_EQ(records[0].stream, &call);
  EXPECT_THAT(records[0].parameters,
              ElementsAre(address(20), address(20), 0, 2, 3, -8, 2,
                          address(100), address(100), 0, 2, 3, 3, 1,
                          address(100)));
}

TEST_F(ProgramTest, MakesTheLaunchesWhoseConditionHolds) {
  f.addLaunch({}).condition = f.constant(0);
  f.addLaunch({});
  ASSERT_OK(launch(call));
  ASSERT_EQ(records.size(), 2U);
  EXPECT_EQ(records[0].kernel, "k0");
  EXPECT_EQ(records[1].kernel, "k2");
}

TEST_F(ProgramTest, SkipsAnEmptyGridAndIgnoresItsPointers) {
  argument = result = {ElementType::F32, nullptr, {0, 3}, {3, 1}};
  EXPECT_OK(launch(call));
  EXPECT_TRUE(records.empty());
}

TEST_F(ProgramTest, RefusesALaterGridThatIsTooLarge) {
  f.addLaunch({}).gridSize = f.constant(INT32_MAX);
  EXPECT_OK(launch(call));
  f.addLaunch({}).gridSize = f.constant(int64_t{INT32_MAX} + 1);
  EXPECT_ERROR(launch(call), "2147483648 blocks, but the limit is 2147483647");
}

TEST_F(ProgramTest, TakesABlockSizeFromAValueAndChecksIt) {
  f.launches[0].dynamicBlockSize = f.constant(96);
  ASSERT_OK(launch(call));
  EXPECT_EQ(records[0].blockSize, 96);
  records.clear();
  f.launches[0].dynamicBlockSize = f.constant(1025);
  EXPECT_ERROR(launch(call), "blocks of 1025 threads, not 1 to 1024");
}

TEST_F(ProgramTest, RefusesWrongCountsAndKinds) {
  EXPECT_ERROR(launch({{}, {result}}), "has 1 argument, but the call has 0");
  EXPECT_ERROR(launch({{argument}, {}}), "has 1 result, but the call has 0");
  EXPECT_ERROR(
      launch({{1.0}, {result}}),
      "argument 0 of 'f' is a scalar, but its type is tensor<?x?xf32>");
}

TEST_F(ProgramTest, RefusesBadTensors) {
  auto *odd = reinterpret_cast<char *>(memory) + 2;
  const std::pair<Tensor, const char *> cases[] = {
      {{ElementType::F16, memory, {2, 3}, {3, 1}}, "has f16 elements, but"},
      {at(0, {6}), "has rank 1, but its type is tensor<?x?xf32>"},
      {at(0, {2, -3}), "has a negative extent: [2, -3]"},
      {at(0, {INT64_MAX, 4}), "has too many elements"},
      {at(0, {2, 3}, {1}), "has rank 2 but 1 strides"},
      {at(0, {2, 3}, {INT64_MIN, 1}), "reaches outside memory"},
      {{ElementType::F32, nullptr, {2, 3}, {3, 1}},
       "has shape [2, 3] but a null pointer"},
      {{ElementType::F32, odd, {2, 3}, {3, 1}},
       "is misaligned: its address is 2 past a multiple of 4"},
  };
  for (const auto &[tensor, message] : cases) {
    EXPECT_ERROR(launch({{tensor}, {result}}),
                 std::string("argument 0 of 'f' ") + message);
    EXPECT_ERROR(launch({{argument}, {tensor}}),
                 std::string("result 0 of 'f' ") + message);
  }
}

TEST_F(ProgramTest, RefusesWrongShapes) {
  EXPECT_ERROR(launch({{argument}, {at(100, {3, 2})}}),
               "has shape [3, 2], but the arguments give it shape [2, 3]");
  f.checks.push_back(
      {f.emit(Opcode::Eq, f.emit(Opcode::Extent, 0, 1), f.constant(7)),
       "widths differ"});
  EXPECT_EQ(describe(launch(call)), "widths differ: 3 versus 7");
  EXPECT_ERROR(Program::getRequirements(f, call.arguments), "3 versus 7");
  f.arguments[0].shape[1] = 8;
  EXPECT_ERROR(launch(call), "shape [2, 3], but its type is tensor<?x8xf32>");
}

TEST_F(ProgramTest, PacksTemporariesIntoTheWorkspace) {
  EXPECT_EQ(Program::getRequirements(f, call.arguments)->workspaceBytes, 0U);

  // One is sized by the result, which `getRequirements` must work out first.
  ValueId perRow =
      f.emit(Opcode::Mul, f.emit(Opcode::Extent, 1, 0), f.constant(33));
  f.temporaries = {{ElementType::F32, perRow},
                   {ElementType::F64, f.constant(1)}};
  f.addLaunch(
      {{KernelOperand::Kind::View, 0, {3, true, f.constant(0), {}, {}}}});
  Result<Requirements> needs = Program::getRequirements(
      f, {Tensor{ElementType::F32, nullptr, {2, 3}, {}}});
  ASSERT_OK(needs);
  EXPECT_THAT(needs->resultShapes, ElementsAre(Shape{2, 3}));
  EXPECT_EQ(needs->workspaceBytes, 512U + 256U);

  auto launchWith = [&](void *workspace, size_t bytes) {
    return launch({call.arguments, call.results, workspace, bytes});
  };
  ASSERT_OK(launchWith(memory + 200, 768));
  EXPECT_EQ(records.at(1).parameters.at(0), address(200) + 512);
  EXPECT_ERROR(launchWith(memory + 200, 767),
               "768 bytes, but the call has 767");
  EXPECT_ERROR(launchWith(nullptr, 768), "768 bytes, but the call has 0");
  EXPECT_ERROR(launchWith(memory + 201, 768), "4 past a multiple of 16");
  EXPECT_ERROR(launchWith(memory + 104, 768),
               "result 0 of 'f' overlaps the workspace");
  EXPECT_ERROR(launchWith(memory + 4, 768),
               "argument 0 of 'f' overlaps the workspace");

  f.temporaries[0].numElements = f.constant(-1);
  EXPECT_ERROR(launchWith(memory + 200, 768), "temporary of -1 elements");
}

TEST_F(LaunchTest, CopiesConstantsToTheDevice) {
  f.constants.push_back({ElementType::F16, {1, 2, 3, 4}});
  f.addLaunch(
      {{KernelOperand::Kind::View, 0, {0, false, f.constant(0), {}, {}}}});
  Result<Program> program = create({f});
  ASSERT_OK(program);
  ASSERT_OK(program->launch(**program->lookup(""), {}));
  const uint8_t *copy = nullptr;
  std::memcpy(static_cast<void *>(&copy), &records.at(0).parameters.at(0),
              sizeof(copy));
  EXPECT_THAT(std::vector(copy, copy + 4), ElementsAre(1, 2, 3, 4));
}

TEST_F(ProgramTest, LooksUpFunctions) {
  Function g = f;
  g.name = "g";
  Result<Program> program = create({f, g});
  ASSERT_OK(program);
  EXPECT_EQ((*program->lookup("g"))->name, "g");
  EXPECT_ERROR(program->lookup("h"), "no function 'h'; it has 'f', 'g'");
  EXPECT_ERROR(program->lookup(""), "name one of 'f', 'g'");
  EXPECT_ERROR(program->launch(g, call), "function of another program");
  EXPECT_ERROR(create({})->lookup(""), "no public function");
}

TEST_F(ProgramTest, VerifiesItsManifest) {
  f.launches[0].gridSize = 1000;
  EXPECT_ERROR(create({f}), "launch 0: it uses value 1000");
}

TEST_F(LaunchTest, ResultsKeepTheLayoutOfTheFirstFullArgument) {
  Tensor channelsLast = at(0, {2, 3, 4}, {12, 1, 3});
  EXPECT_THAT(getContiguousStrides({2, 0, 4}), ElementsAre(4, 4, 1));
  EXPECT_THAT(getResultStrides({2, 3, 4}, {}), ElementsAre(12, 4, 1));
  EXPECT_THAT(getResultStrides({2, 3, 4}, {1.0, at(0, {}), at(0, {2, 1, 4}),
                                           at(0, {2, 3, 4}, {0, 0, 0}),
                                           channelsLast, at(0, {2, 3, 4})}),
              ElementsAre(12, 1, 3));
  // Gaps and reversals are dropped, and a packed argument is wider.
  EXPECT_THAT(getResultStrides({3, 2}, {at(50, {3, 4}, {-2, 9})}),
              ElementsAre(1, 3));
  EXPECT_THAT(getResultStrides({2, 1, 4}, {channelsLast}),
              ElementsAre(4, 4, 1));
}
