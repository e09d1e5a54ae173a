//===- CudaTest.cpp -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Tests the CUDA device against a driver that is a table of stand-ins, which
// can fail in ways that a working GPU cannot.
//
//===----------------------------------------------------------------------===//

#include "ManifestBuilder.h"
#include "Runtime/CudaDriver.h"

using namespace actrt;
using namespace actrt::cuda;
using namespace actrt::test;

namespace {

struct FakeState {
  int numGpus = 1;
  Handle current = nullptr;
  int pushes = 0;
  /// Contexts, modules, streams, graphs and events not yet released.
  int liveHandles = 0;
  bool isCapturing = false;
  int graphLaunches = 0;
  LaunchConfig config;
  LaunchAttribute attribute;
  /// Each limit on shared memory that was set.
  std::vector<int> sharedLimits;
};

FakeState state;

template <typename... Rest>
Code acquire(Handle *handle, Rest...) {
  *handle = &state;
  ++state.liveHandles;
  return kSuccess;
}

template <typename T>
Code release(T) {
  --state.liveHandles;
  return kSuccess;
}

template <typename T>
Code give(T *out, T value) {
  *out = value;
  return kSuccess;
}

class CudaTest : public testing::Test {
protected:
  CudaTest() {
    state = {};
#define ACT_SUCCEED(name, suffix, ...)                                         \
  driver.name = [](__VA_ARGS__) { return kSuccess; };
    ACT_CUDA_ENTRY_POINTS(ACT_SUCCEED)
#undef ACT_SUCCEED
    fakeDevice();
    fakeContexts();
    fakeGraphs();

    FunctionBuilder f;
    Launch &launch = f.addLaunch({});
    launch.gridSize = f.constant(7);
    artifact.chip = "sm_80";
    artifact.ptx = ".version 8.7\n.target sm_80\n";
    artifact.manifest.functions = {f};
  }

  ~CudaTest() override {
    EXPECT_EQ(state.liveHandles, 0);
    EXPECT_FALSE(state.isCapturing);
  }

  void fakeDevice() {
    driver.cuDriverGetVersion = [](int *out) { return give(out, 12020); };
    driver.cuDeviceGetCount = [](int *out) { return give(out, state.numGpus); };
    driver.cuGetErrorString = [](Code, const char **out) {
      return give(out, "it broke");
    };
    driver.cuDeviceGetName = [](char *name, int size, int) {
      std::strncpy(name, "Fake", size);
      return kSuccess;
    };
    driver.cuDeviceGetAttribute = [](int *out, int attribute, int) {
      if (attribute == kL2CacheSize)
        return give(out, 4096);
      if (attribute == kMaxSharedMemoryPerBlockOptin)
        return give(out, 101376);
      return give(out, attribute == kComputeCapabilityMajor ? 8 : 6);
    };
    driver.cuModuleLoadDataEx = acquire;
    driver.cuModuleUnload = release;
    driver.cuLaunchKernelEx = [](const LaunchConfig *config, Handle, void **,
                                 void **) {
      EXPECT_EQ(state.current, &state);
      if (config->numAttributes == 1)
        state.attribute = config->attributes[0];
      return give(&state.config, *config);
    };
  }

  void fakeContexts() {
    driver.cuDevicePrimaryCtxRetain = acquire;
    driver.cuDevicePrimaryCtxRelease = release;
    driver.cuCtxGetCurrent = [](Handle *out) {
      return give(out, state.current);
    };
    driver.cuStreamGetCtx = [](Handle, Handle *out) {
      return give(out, Handle(&state));
    };
    driver.cuCtxPushCurrent = [](Handle context) {
      ++state.pushes;
      return give(&state.current, context);
    };
    driver.cuCtxPopCurrent = [](Handle *) {
      return give(&state.current, Handle());
    };
  }

  /// Makes it a driver of CUDA 12 or later.
  void fakeLibraries() {
    driver.cuLibraryLoadData = acquire;
    driver.cuLibraryUnload = release;
    driver.cuLibraryGetKernel = [](auto...) { return kSuccess; };
    driver.cuKernelGetFunction = [](auto...) { return kSuccess; };
  }

  void fakeGraphs() {
    driver.cuStreamCreate = driver.cuEventCreate = acquire;
    driver.cuGraphInstantiateWithFlags = acquire;
    driver.cuStreamDestroy = driver.cuEventDestroy = driver.cuGraphDestroy =
        driver.cuGraphExecDestroy = release;
    driver.cuStreamBeginCapture = [](Handle, int) {
      return give(&state.isCapturing, true);
    };
    driver.cuStreamEndCapture = [](Handle, Handle *graph) {
      state.isCapturing = false;
      return acquire(graph);
    };
    driver.cuGraphLaunch = [](Handle, Handle) {
      return give(&state.graphLaunches, state.graphLaunches + 1);
    };
    driver.cuEventElapsedTime = [](float *out, Handle, Handle) {
      return give(out, 500.0F);
    };
  }

  std::unique_ptr<CudaDevice> open() {
    return std::move(*openDevice(driver, 0));
  }

  Driver driver;
  Artifact artifact;
};

} // namespace

TEST(CudaDriver, NamesAMissingOrOldDriver) {
  EXPECT_ERROR(Driver::load("libact-absent.so"),
               "no NVIDIA driver was found: libact-absent.so");
  // The empty name is this program, which has none of the entry points.
  EXPECT_ERROR(Driver::load(""), "lacks cuInit, but act needs CUDA 11.8");
}

TEST_F(CudaTest, DescribesTheGpu) {
  std::unique_ptr<CudaDevice> device = open();
  EXPECT_EQ(device->getName(), "Fake");
  EXPECT_EQ(device->getChip(), "sm_86");
  EXPECT_EQ(device->getL2CacheBytes(), 4096U);
}

TEST_F(CudaTest, NamesAMissingGpu) {
  EXPECT_ERROR(openDevice(driver, 3), "no GPU 3; the NVIDIA driver finds 1");
  driver.cuInit = [](unsigned) { return kNoDevice; };
  EXPECT_ERROR(openDevice(driver, 0), "finds no GPU");
  driver.cuInit = [](unsigned) { return 803; };
  EXPECT_ERROR(openDevice(driver, 0),
               "cannot start the NVIDIA driver: it broke (CUDA error 803)");
}

TEST_F(CudaTest, NamesBothSidesOfAVersionMismatch) {
  driver.cuModuleLoadDataEx = [](auto...) { return kUnsupportedPtxVersion; };
  EXPECT_ERROR(open()->load(artifact),
               "CUDA 12.2, which is older than the artifact's PTX 8.7;");
  EXPECT_ERROR(open()->loadKernels(".version 8.6\n.target sm_100\n", {}),
               "the kernels need sm_100 or later, but Fake is sm_86");
  artifact.chip = "sm_100";
  EXPECT_ERROR(open()->load(artifact), "sm_100 or later, but Fake is sm_86");
  artifact.chip = "sm_80a";
  EXPECT_ERROR(open()->load(artifact), "sm_80a and no other chip");
  artifact.chip = "gfx942";
  EXPECT_ERROR(open()->load(artifact), "unknown chip 'gfx942'");
}

TEST_F(CudaTest, ReportsBrokenPtx) {
  driver.cuModuleGetFunction = [](auto...) { return 500; };
  EXPECT_ERROR(open()->load(artifact), "cannot find kernel 'k0' in the PTX");
  driver.cuModuleLoadDataEx = [](Handle *, const void *, unsigned, int *options,
                                 void **values) {
    EXPECT_EQ(options[0], kJitErrorLogBuffer);
    std::strncpy(static_cast<char *>(values[0]), "line 3: syntax error",
                 reinterpret_cast<size_t>(values[1]));
    return 218;
  };
  EXPECT_ERROR(open()->load(artifact), "218)\nline 3: syntax error");
}

TEST_F(CudaTest, ReportsWhatALibraryFindsOnlyWhenItIsUsed) {
  fakeLibraries();
  static char *log;
  driver.cuLibraryLoadData = [](Handle *library, const void *, int *,
                                void **values, auto...) {
    log = static_cast<char *>(values[0]);
    return acquire(library);
  };
  driver.cuKernelGetFunction = [](auto...) {
    *log = '!';
    return 218;
  };
  EXPECT_ERROR(open()->load(artifact), "218)\n!");
  driver.cuKernelGetFunction = [](auto...) { return kUnsupportedPtxVersion; };
  EXPECT_ERROR(open()->load(artifact), "older than the artifact's PTX 8.7;");
  driver.cuLibraryGetKernel = [](auto...) { return kNotFound; };
  EXPECT_ERROR(open()->load(artifact), "cannot find kernel 'k0' in the PTX");
}

TEST_F(CudaTest, TakesConstantsFromAPoolIfThereIsOne) {
  std::unique_ptr<CudaDevice> device = open();
  driver.cuMemAllocAsync = acquire;
  driver.cuMemAlloc = [](auto...) { return kOutOfMemory; };
  driver.cuMemFree = release;
  EXPECT_TRUE(device->createConstant({1, 2}).ok());

  driver.cuMemAllocAsync = [](auto...) { return kNotSupported; };
  EXPECT_ERROR(device->createConstant({1, 2}), "cannot allocate 2 bytes");
  driver.cuMemAlloc = acquire;
  EXPECT_TRUE(device->createConstant({1, 2}).ok());
}

TEST_F(CudaTest, LeavesAStreamWithoutANamedContextToTheDriver) {
  fakeLibraries();
  std::unique_ptr<CudaDevice> device = open();
  Result<Program> program = device->load(artifact);
  ASSERT_OK(program);
  const Function &f = program->getManifest().functions[0];
  driver.cuStreamGetCtx = [](auto...) { return kContextIsDestroyed; };
  EXPECT_ERROR(program->launch(f, {}, &driver), "does not outlast its context");
  driver.cuStreamGetCtx = [](auto...) { return kNotSupported; };
  ASSERT_OK(program->launch(f, {}, &driver));
  EXPECT_EQ(state.config.stream, &driver);
}

TEST_F(CudaTest, ReportsFreeMemoryWhenItRunsOut) {
  driver.cuMemAlloc = [](auto...) { return kOutOfMemory; };
  driver.cuMemGetInfo = [](size_t *free, size_t *total) {
    *free = 10;
    return give(total, size_t{80});
  };
  EXPECT_ERROR(open()->allocate(99), "out of memory: cannot allocate 99 bytes "
                                     "on Fake, which has 10 of 80 bytes free");
}

TEST_F(CudaTest, LaunchesWithTheContextCurrent) {
  std::unique_ptr<CudaDevice> device = open();
  Result<Program> program = device->load(artifact);
  ASSERT_OK(program);
  const Function &f = program->getManifest().functions[0];

  state.pushes = 0;
  ASSERT_OK(program->launch(f, {}, &driver));
  EXPECT_EQ(state.pushes, 1);
  EXPECT_EQ(state.current, nullptr);
  EXPECT_THAT(state.config.grid, testing::ElementsAre(7, 1, 1));
  EXPECT_THAT(state.config.block, testing::ElementsAre(128, 1, 1));
  EXPECT_EQ(state.config.stream, &driver);
  EXPECT_EQ(state.config.numAttributes, 0U);

  state.current = &state;
  ASSERT_OK(program->launch(f, {}));
  EXPECT_EQ(state.pushes, 1);
  EXPECT_EQ(state.current, &state);

  driver.cuLaunchKernelEx = [](auto...) { return 701; };
  EXPECT_ERROR(program->launch(f, {}), "cannot launch kernel 'k0': it broke");
}

TEST_F(CudaTest, LetsAKernelThatWaitsStartEarlyIfAGraphCanHoldThat) {
  artifact.manifest.functions[0].launches[0].waitsForPredecessor = true;
  std::unique_ptr<CudaDevice> device = open();
  auto launch = [&] {
    Result<Program> program = device->load(artifact);
    ASSERT_OK(program);
    ASSERT_OK(program->launch(program->getManifest().functions[0], {}));
  };
  launch();
  EXPECT_EQ(state.config.numAttributes, 0U);

  driver.cuDriverGetVersion = [](int *out) { return give(out, 12030); };
  launch();
  EXPECT_EQ(state.attribute.id, kProgrammaticStreamSerialization);
  EXPECT_EQ(state.attribute.value[0], 1);
}

TEST_F(CudaTest, AsksOnceForMuchSharedMemoryAndLaunchesClusters) {
  FunctionBuilder f;
  Launch &launch = f.addLaunch({});
  launch.gridSize = f.constant(6);
  launch.sharedBytes = f.constant(65536);
  launch.clusterSize = f.constant(3);
  artifact.manifest.functions = {f};
  driver.cuFuncSetAttribute = [](Handle, int attribute, int value) {
    EXPECT_EQ(attribute, kMaxDynamicSharedSizeBytes);
    state.sharedLimits.push_back(value);
    return kSuccess;
  };
  std::unique_ptr<CudaDevice> device = open();
  // By way of the file format, which must keep both.
  Result<Program> program = device->load(*deserialize(serialize(artifact)));
  ASSERT_OK(program);
  for (int i = 0; i < 2; ++i)
    ASSERT_OK(program->launch(program->getManifest().functions[0], {}));
  EXPECT_THAT(state.sharedLimits, testing::ElementsAre(101376));
  EXPECT_EQ(state.config.sharedMemoryBytes, 65536U);
  EXPECT_EQ(state.attribute.id, kClusterDimension);
  EXPECT_THAT(std::vector(state.attribute.value, state.attribute.value + 3),
              testing::ElementsAre(3, 1, 1));
}

TEST_F(CudaTest, RefusesClustersThatDoNotDivideTheGrid) {
  FunctionBuilder f;
  Launch &launch = f.addLaunch({});
  launch.gridSize = f.constant(7);
  launch.clusterSize = f.constant(2);
  artifact.manifest.functions = {f};
  std::unique_ptr<CudaDevice> device = open();
  Result<Program> program = device->load(artifact);
  ASSERT_OK(program);
  EXPECT_ERROR(program->launch(program->getManifest().functions[0], {}),
               "clusters of 2 in a grid of 7 blocks");
}

TEST_F(CudaTest, SaysWhatToDoAboutAnObscureCode) {
  auto explain = [&](Code code) {
    return Status(driver.makeError(code, "go"));
  };
  EXPECT_ERROR(explain(3), "forked after CUDA had started");
  EXPECT_ERROR(explain(34), "the toolkit's stub");
  EXPECT_ERROR(explain(223), "act-compile --machine-code");
  EXPECT_ERROR(explain(400), "primary context");
  for (Code code : {716, 810, 911})
    EXPECT_ERROR(explain(code), "this process cannot use the GPU again");
  EXPECT_EQ(explain(701).error().message,
            "cannot go: it broke (CUDA error 701)");
}

TEST_F(CudaTest, UnloadsNothingFromAnotherContext) {
  std::unique_ptr<CudaDevice> device = open();
  driver.cuMemAlloc = acquire;
  driver.cuMemFree = release;
  {
    Result<Program> program = device->load(artifact);
    Result<Allocation> memory = device->allocate(8);
    state.current = &driver;
    driver.cuCtxPushCurrent = [](Handle) { return kContextIsDestroyed; };
  }
  // They went with their context.
  EXPECT_EQ(state.liveHandles, 3);
  state.liveHandles -= 2;
}

TEST_F(CudaTest, TimesReplaysOfWhatWasCaptured) {
  auto enqueue = [](Stream stream) {
    EXPECT_TRUE(state.isCapturing);
    EXPECT_NE(stream, nullptr);
    return Status();
  };
  Result<std::vector<double>> seconds = open()->timeGraph(enqueue, 2);
  ASSERT_OK(seconds);
  EXPECT_THAT(*seconds, testing::ElementsAre(0.5, 0.5));
  EXPECT_GT(state.graphLaunches, 2);

  EXPECT_ERROR(open()->timeGraph([](Stream) { return Error{"refused"}; }, 2),
               "refused");
}
