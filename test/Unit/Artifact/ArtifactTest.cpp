//===- ArtifactTest.cpp ---------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Tests the `.act` file format and the manifest's verifier.
//
//===----------------------------------------------------------------------===//

#include "act/Artifact/Artifact.h"
#include "Artifact/Format.h"
#include "Outcome.h"

using namespace actrt;

/// Everything after the header of a file of version 1. Released files must load
/// for ever, so never edit this to make a test pass.
static constexpr std::string_view kVersion1Body = R"(  "chip": "sm_90",
  "options": "unroll=2",
  "source": ["// \"é\"", ""],
  "functions": [{
    "name": "f",
    "arguments": [{"type": "bf16", "scalar": false, "shape": [-1]},
                  {"type": "f32", "scalar": true, "shape": []}],
    "results": [{"type": "f16", "scalar": false, "shape": [8]}],
    "temporaries": [{"type": "f64", "elements": 1}],
    "constants": [{"type": "f16", "bytes": "00ff3c80"}],
    "instructions": [
      ["constant", -9223372036854775808], ["extent", 0, 0], ["stride", 2, 0],
      ["address", 0], ["scalar", 1], ["add", 1, 2], ["sub", 1, 2],
      ["mul", 1, 2], ["divu", 1, 2], ["ceildivu", 1, 2], ["shru", 1, 2],
      ["mins", 1, 2],
      ["maxs", 1, 2], ["and", 1, 2], ["or", 1, 2], ["xor", 1, 2], ["eq", 1, 2],
      ["ne", 1, 2], ["lts", 1, 2], ["les", 1, 2], ["lef", 0, 4],
      ["select", 16, 1, 2]],
    "checks": [{"comparison": 20, "message": "negative"}],
    "result_extents": [[1]],
    "launches": [{
      "kernel": "k", "description": "map", "condition": 16, "grid_size": 9,
      "block_size": 256, "waits_for_predecessor": true,
      "operands": [
        {"kind": "integer", "value": 5},
        {"kind": "scalar", "argument": 1},
        {"kind": "view", "buffer": 2, "written": true, "offset": 6,
         "extents": [1], "strides": [2]}]}]}],
  "ptx": [".version 8.0", "\tret;"]
}
)";

static std::string addHeader(std::string_view body, int version = 1) {
  return "{\n  \"format\": \"act-artifact\",\n  \"version\": " +
         std::to_string(version) + ",\n  \"checksum\": \"" +
         format::getChecksum(body) + "\",\n" + std::string(body);
}

/// Reads the file above with one edit and a checksum that agrees with it.
static Result<Artifact> readEdited(std::string_view from, std::string_view to) {
  std::string body(kVersion1Body);
  size_t position = body.find(from);
  if (position == std::string::npos)
    return Error{"the text to replace is absent"};
  return deserialize(addHeader(body.replace(position, from.size(), to)));
}

static void expectVersion1Contents(const Artifact &artifact) {
  EXPECT_EQ(artifact.chip, "sm_90");
  EXPECT_EQ(artifact.options, "unroll=2");
  EXPECT_EQ(artifact.source, "// \"é\"\n");
  EXPECT_EQ(artifact.ptx, ".version 8.0\n\tret;");
  ASSERT_EQ(artifact.manifest.functions.size(), 1U);

  const Function &f = artifact.manifest.functions[0];
  EXPECT_EQ(f.name, "f");
  EXPECT_EQ(f.arguments.at(0).type, ElementType::BF16);
  EXPECT_EQ(f.arguments.at(0).shape, std::vector{Parameter::kDynamic});
  EXPECT_TRUE(f.arguments.at(1).isScalar);
  EXPECT_EQ(f.results.at(0).type, ElementType::F16);
  EXPECT_EQ(f.temporaries.at(0).type, ElementType::F64);
  EXPECT_EQ(f.temporaries.at(0).numElements, 1U);
  EXPECT_THAT(f.constants.at(0).bytes, testing::ElementsAre(0, 255, 60, 128));
  ASSERT_EQ(f.instructions.size(), 22U);
  for (size_t i = 0; i < f.instructions.size(); ++i)
    EXPECT_EQ(f.instructions[i].opcode, static_cast<Opcode>(i));
  EXPECT_EQ(f.instructions[0].operands[0], INT64_MIN);
  EXPECT_THAT(f.instructions[21].operands, testing::ElementsAre(16, 1, 2));
  EXPECT_EQ(f.checks.at(0).comparison, 20U);
  EXPECT_EQ(f.checks.at(0).message, "negative");
  EXPECT_EQ(f.resultExtents.at(0), std::vector<ValueId>{1});

  const Launch &launch = f.launches.at(0);
  EXPECT_EQ(std::tie(launch.kernel, launch.description, launch.condition,
                     launch.gridSize, launch.blockSize,
                     launch.waitsForPredecessor),
            std::make_tuple("k", "map", 16U, 9U, 256U, true));
  EXPECT_EQ(launch.operands.at(0).kind, KernelOperand::Kind::Integer);
  EXPECT_EQ(launch.operands.at(0).id, 5U);
  EXPECT_EQ(launch.operands.at(1).kind, KernelOperand::Kind::Scalar);
  EXPECT_EQ(launch.operands.at(1).id, 1U);
  const View &view = launch.operands.at(2).view;
  EXPECT_EQ(std::tie(view.buffer, view.isWritten, view.offset,
                     view.extents.at(0), view.strides.at(0)),
            std::make_tuple(2U, true, 6U, 1U, 2U));
}

TEST(Artifact, ReadsVersion1AndWritesItBack) {
  Result<Artifact> original = deserialize(addHeader(kVersion1Body));
  ASSERT_OK(original);
  expectVersion1Contents(*original);

  std::string bytes = serialize(*original);
  EXPECT_TRUE(isArtifact(bytes));
  Result<Artifact> copy = deserialize(bytes);
  ASSERT_OK(copy);
  expectVersion1Contents(*copy);
}

TEST(Artifact, KeepsADynamicBlockSize) {
  Result<Artifact> original =
      readEdited("\"block_size\": 256", "\"dynamic_block_size\": 7");
  ASSERT_OK(original);
  Result<Artifact> copy = deserialize(serialize(*original));
  ASSERT_OK(copy);
  EXPECT_EQ(copy->manifest.functions.at(0).launches.at(0).dynamicBlockSize, 7U);
  EXPECT_ERROR(readEdited("\"block_size\": 256", "\"dynamic_block_size\": 99"),
               "launch 0: it uses value 99");
}

TEST(Artifact, UsesTheStandardCrc32) {
  EXPECT_EQ(format::getChecksum("123456789"), "crc32:cbf43926");
}

TEST(Artifact, ReplacesBytesThatAreNotUtf8) {
  Artifact artifact;
  artifact.source = "// \xff\nmodule {}";
  Result<Artifact> copy = deserialize(serialize(artifact));
  ASSERT_OK(copy);
  EXPECT_EQ(copy->source, "// \uFFFD\nmodule {}");
}

TEST(Artifact, RefusesOtherFiles) {
  for (const char *bytes : {"", "{", "{}", "func.func", R"({"format": "x"})"}) {
    EXPECT_FALSE(isArtifact(bytes)) << bytes;
    EXPECT_ERROR(deserialize(bytes), "not an act artifact");
  }
}

TEST(Artifact, RefusesANewerVersionWhateverFollows) {
  EXPECT_ERROR(deserialize(addHeader("binary", kArtifactVersion + 1)),
               "has version " + std::to_string(kArtifactVersion + 1) +
                   ", but this runtime reads versions up to " +
                   std::to_string(kArtifactVersion));
  EXPECT_ERROR(deserialize(addHeader(kVersion1Body, 0)), "no version");
}

TEST(Artifact, RefusesEveryTruncationAndFlippedBit) {
  std::string bytes = addHeader(kVersion1Body);
  for (size_t i = 0; i < bytes.size(); ++i) {
    ASSERT_FALSE(deserialize(bytes.substr(0, i)).ok()) << "cut at " << i;
    for (int bit = 0; bit < 8; ++bit) {
      std::string damaged = bytes;
      damaged[i] = static_cast<char>(damaged[i] ^ (1 << bit));
      ASSERT_FALSE(deserialize(damaged).ok()) << "byte " << i << " bit " << bit;
    }
  }
  EXPECT_ERROR(deserialize(bytes.substr(0, bytes.size() / 2)), "checksum");
}

TEST(Artifact, NoCutOrFlippedBitChangesWhatIsRead) {
  std::string bytes = serialize(*deserialize(addHeader(kVersion1Body)));
  auto isHarmless = [&](const std::string &damaged) {
    Result<Artifact> read = deserialize(damaged);
    return !read.ok() || serialize(*read) == bytes;
  };
  for (size_t i = 0; i < bytes.size(); ++i) {
    ASSERT_TRUE(isHarmless(bytes.substr(0, i))) << "cut at " << i;
    for (int bit = 0; bit < 8; ++bit) {
      std::string damaged = bytes;
      damaged[i] = static_cast<char>(damaged[i] ^ (1 << bit));
      ASSERT_TRUE(isHarmless(damaged)) << "byte " << i << " bit " << bit;
    }
  }
}

TEST(Artifact, TakesTheZeroThatEndsACString) {
  std::string bytes = serialize(*deserialize(addHeader(kVersion1Body)));
  Result<Artifact> read = deserialize({bytes.c_str(), bytes.size() + 1});
  ASSERT_OK(read);
  expectVersion1Contents(*read);
}

TEST(Artifact, AsksForUtf8) {
  EXPECT_ERROR(deserialize("\xFF\xFE{"), "is UTF-16; save it as UTF-8");
}

TEST(Artifact, NamesTheFieldThatIsMalformed) {
  const char *cases[][3] = {
      {"\"ptx\":", "\"ptx\"", "not valid JSON"},
      {"\"chip\"", "\"chap\"", "/chip is missing"},
      {"\"sm_90\"", "90", "/chip is not a string"},
      {"\"functions\": [", "\"functions\": [7,", "/functions/0 is not an obj"},
      {"[[1]]", "[1]", "/result_extents/0 is not an array"},
      {"\"bf16\"", "\"i4\"", "/arguments/0/type names the unknown type 'i4'"},
      {"true", "1", "/arguments/1/scalar is not true or false"},
      {"[-1]", "[1.5]", "/shape/0 is not a signed"},
      {"[-1]", "[9223372036854775808]", "/shape/0 is not a signed"},
      {"256", "-256", "/block_size is not an unsigned"},
      {"256", "4294967552", "/block_size is not an unsigned"},
      {"00ff3c80", "00ff3c8", "/bytes is not pairs"},
      {"00ff3c80", "00ff3c8g", "/bytes is not pairs"},
      {"[\"add\", 1, 2]", "[]", "/instructions/5 is not an array that starts"},
      {"\"add\"", "\"pow\"", "unknown instruction 'pow'"},
      {"\"add\"", "\"add\", 1, 1", "has 4 operands, but 'add' takes 2"},
      {"\"integer\"", "\"float\"", "unknown kind 'float'"},
  };
  for (auto [from, to, message] : cases)
    EXPECT_ERROR(readEdited(from, to), message);
}

TEST(Artifact, SurvivesDeepNesting) {
  std::string nested = std::string(200000, '[') + std::string(200000, ']');
  EXPECT_ERROR(readEdited("\"sm_90\"", nested), "/chip is not a string");
  EXPECT_ERROR(deserialize(addHeader("\"chip\": " + nested + "}") + "\n"),
               "checksum");
}

TEST(Artifact, RefusesAnInconsistentManifest) {
  const char *cases[][3] = {
      {"[-1]", "[-2]", "argument 0: it has the extent -2"},
      {"\"shape\": []", "\"shape\": [1]", "is a scalar but has a shape"},
      {"false, \"shape\": [8]", "true, \"shape\": []", "marked as a scalar"},
      {"[[1]]", "[]", "1 results but extents for 0"},
      {"[[1]]", "[[1, 1]]", "result 0: it has rank 1 but 2 extents"},
      {"[[1]]", "[[22]]", "uses value 22, but there are only 22"},
      {"\"elements\": 1", "\"elements\": 99", "temporary 0: it uses value 99"},
      {"00ff3c80", "00ff3c", "3 bytes are not a whole number of f16"},
      {"\"extent\", 0, 0", "\"extent\", 3, 0", "argument or result 3"},
      {"\"extent\", 0, 0", "\"extent\", 0, 1", "uses dimension 1"},
      {"\"stride\", 2, 0", "\"stride\", 2, -1", "uses dimension -1"},
      {"\"address\", 0", "\"address\", 1", "scalar argument 1 as a tensor"},
      {"\"scalar\", 1", "\"scalar\", 0", "tensor argument 0 as a scalar"},
      {"\"add\", 1, 2", "\"add\", 1, 5", "operand 5 is not an earlier value"},
      {"16, 1, 2", "16, 1, -1", "operand -1 is not an earlier value"},
      {"\"comparison\": 20", "\"comparison\": 5", "'add', not a comparison"},
      {"\"comparison\": 20", "\"comparison\": 99", "check 0: it uses value 99"},
      {"\"k\"", "\"\"", "names no kernel"},
      {"256", "0", "block size is 0"},
      {"256", "2048", "block size is 2048"},
      {"\"condition\": 16", "\"condition\": 99", "launch 0: it uses value 99"},
      {"\"grid_size\": 9", "\"grid_size\": 99", "launch 0: it uses value 99"},
      {"\"value\": 5", "\"value\": 99", "operand 0: it uses value 99"},
      {"\"argument\": 1", "\"argument\": 2", "operand 1: it uses argument 2"},
      {"\"buffer\": 2", "\"buffer\": 0", "neither a result nor a temporary"},
      {"\"buffer\": 2", "\"buffer\": 1", "scalar argument 1 as a tensor"},
      {"\"buffer\": 2", "\"buffer\": 4", "neither a result nor a temporary"},
      {"\"buffer\": 2", "\"buffer\": 5", "uses buffer 5"},
      {"\"offset\": 6", "\"offset\": 99", "operand 2: it uses value 99"},
      {"\"extents\": [1]", "\"extents\": [99]", "operand 2: it uses value 99"},
      {"\"strides\": [2]", "\"strides\": [99]", "operand 2: it uses value 99"},
      {"\"strides\": [2]", "\"strides\": []", "1 extents but 0 strides"},
  };
  for (auto [from, to, message] : cases)
    EXPECT_ERROR(readEdited(from, to), message);
}

TEST(Artifact, RefusesTwoFunctionsOfOneName) {
  Function function;
  function.name = "f";
  EXPECT_ERROR(verify({{function, function}}), "two functions named 'f'");
}
