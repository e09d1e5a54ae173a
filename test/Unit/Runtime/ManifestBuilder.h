//===- ManifestBuilder.h --------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Builds manifests by hand, and runs them on kernels that only take notes.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_TEST_UNIT_RUNTIME_MANIFESTBUILDER_H
#define ACT_TEST_UNIT_RUNTIME_MANIFESTBUILDER_H

#include "Outcome.h"
#include "act/Runtime/Program.h"

#include <cstring>

namespace actrt::test {

/// A function named "f" under construction.
struct FunctionBuilder : Function {
  FunctionBuilder() { name = "f"; }

  ValueId emit(Opcode opcode, int64_t a, int64_t b = 0, int64_t c = 0) {
    instructions.push_back({opcode, {a, b, c}});
    return instructions.size() - 1;
  }

  ValueId constant(int64_t value) { return emit(Opcode::Constant, value); }

  /// Adds a matrix argument. All arguments must come before the first result.
  BufferId addMatrix(ElementType type = ElementType::F32) {
    arguments.push_back(
        {type, false, {Parameter::kDynamic, Parameter::kDynamic}});
    return arguments.size() - 1;
  }

  /// Adds a matrix result with the extents of `like`.
  BufferId addResult(const KernelOperand &like,
                     ElementType type = ElementType::F32) {
    results.push_back(
        {type, false, {Parameter::kDynamic, Parameter::kDynamic}});
    resultExtents.push_back(like.view.extents);
    return arguments.size() + results.size() - 1;
  }

  /// Returns the whole of a matrix.
  KernelOperand read(BufferId buffer) {
    View view = {buffer, false, constant(0), {}, {}};
    for (int dim : {0, 1}) {
      view.extents.push_back(emit(Opcode::Extent, buffer, dim));
      view.strides.push_back(emit(Opcode::Stride, buffer, dim));
    }
    return {KernelOperand::Kind::View, 0, view};
  }

  KernelOperand write(BufferId buffer) {
    KernelOperand operand = read(buffer);
    operand.view.isWritten = true;
    return operand;
  }

  /// Returns the first or second half of a matrix's columns.
  KernelOperand half(KernelOperand whole, int index) {
    View &view = whole.view;
    view.extents[1] = emit(Opcode::DivU, view.extents[1], constant(2));
    if (index == 1)
      view.offset = emit(Opcode::Mul, view.extents[1], view.strides[1]);
    return whole;
  }

  /// Returns the even or odd columns of a matrix.
  KernelOperand alternate(KernelOperand whole, int index) {
    View &view = whole.view;
    view.extents[1] = emit(Opcode::DivU, view.extents[1], constant(2));
    if (index == 1)
      view.offset = view.strides[1];
    view.strides[1] = emit(Opcode::Mul, view.strides[1], constant(2));
    return whole;
  }

  /// Adds a launch of one block that is always made.
  Launch &addLaunch(std::vector<KernelOperand> operands) {
    ValueId one = constant(1);
    std::string kernel = "k" + std::to_string(launches.size());
    launches.push_back(
        {kernel, "", one, one, 128, {}, {}, {}, false, std::move(operands)});
    return launches.back();
  }
};

struct Record {
  std::string kernel;
  int64_t gridSize = 0;
  int64_t blockSize = 0;
  Stream stream = nullptr;
  /// Of a scalar, only the first two bytes, which every type has.
  std::vector<int64_t> parameters;
};

class RecordingKernels : public Kernels {
public:
  explicit RecordingKernels(std::vector<Record> &records) : records(records) {}

  Status launch(const Launch &launch, Grid grid, void **parameters,
                Stream stream) override {
    Record &record = records.emplace_back(
        Record{launch.kernel, grid.numBlocks, grid.blockSize, stream, {}});
    for (const KernelOperand &operand : launch.operands) {
      bool isView = operand.kind == KernelOperand::Kind::View;
      bool isScalar = operand.kind == KernelOperand::Kind::Scalar;
      size_t count = isView ? 3 + 2 * operand.view.extents.size() : 1;
      for (size_t i = 0; i < count; ++i)
        std::memcpy(&record.parameters.emplace_back(), *parameters++,
                    isScalar ? 2 : 8);
    }
    return {};
  }

private:
  std::vector<Record> &records;
};

class LaunchTest : public testing::Test {
protected:
  Result<Program> create(std::vector<Function> functions) {
    return Program::create({std::move(functions)},
                           std::make_unique<RecordingKernels>(records),
                           *device);
  }

  /// Launches `f`, and checks that `explain` agrees and that a refused call
  /// launches nothing.
  Status launch(const Call &call, Stream stream = nullptr) {
    records.clear();
    Result<Program> program = create({f});
    if (!program.ok())
      return program.error();
    const Function &function = program->getManifest().functions[0];
    Status status = program->launch(function, call, stream);
    Result<std::vector<const Launch *>> plan = program->explain(function, call);
    EXPECT_EQ(describe(plan), describe(status));
    EXPECT_EQ(records.size(), plan.ok() ? plan->size() : 0);
    return status;
  }

  /// Returns an f32 tensor that starts `offset` elements into `memory`.
  Tensor at(int64_t offset, Shape shape, std::vector<int64_t> strides = {}) {
    if (strides.empty())
      strides = getContiguousStrides(shape);
    return {ElementType::F32, memory + offset, std::move(shape), strides};
  }

  int64_t address(int64_t offset) const {
    return reinterpret_cast<intptr_t>(memory + offset);
  }

  FunctionBuilder f;
  std::unique_ptr<Device> device = createCpuDevice();
  std::vector<Record> records;
  alignas(16) float memory[1024] = {};
};

} // namespace actrt::test

#endif // ACT_TEST_UNIT_RUNTIME_MANIFESTBUILDER_H
