//===- CudaAbiTest.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Holds the runtime's own declarations of the CUDA driver's interface to the
// toolkit's header, where there is one.
//
//===----------------------------------------------------------------------===//

#include "Runtime/CudaDriver.h"

#include <gtest/gtest.h>

#if __has_include(<cuda.h>)
#include <cuda.h>
#endif

#if CUDA_VERSION >= 13000

using namespace actrt::cuda;

TEST(CudaAbi, ConstantsAgree) {
  for (auto [ours, theirs] : std::initializer_list<std::pair<int, int>>{
           {kSuccess, CUDA_SUCCESS},
           {kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY},
           {kNotInitialized, CUDA_ERROR_NOT_INITIALIZED},
           {kStubLibrary, CUDA_ERROR_STUB_LIBRARY},
           {kNoDevice, CUDA_ERROR_NO_DEVICE},
           {kJitCompilerNotFound, CUDA_ERROR_JIT_COMPILER_NOT_FOUND},
           {kUnsupportedPtxVersion, CUDA_ERROR_UNSUPPORTED_PTX_VERSION},
           {kJitCompilationDisabled, CUDA_ERROR_JIT_COMPILATION_DISABLED},
           {kInvalidHandle, CUDA_ERROR_INVALID_HANDLE},
           {kNotFound, CUDA_ERROR_NOT_FOUND},
           {kNotSupported, CUDA_ERROR_NOT_SUPPORTED},
           {kContextIsDestroyed, CUDA_ERROR_CONTEXT_IS_DESTROYED},
           {kMpsClientTerminated, CUDA_ERROR_MPS_CLIENT_TERMINATED},
           {kExternalDevice, CUDA_ERROR_EXTERNAL_DEVICE},
           {kL2CacheSize, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE},
           {kComputeCapabilityMajor,
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
           {kComputeCapabilityMinor,
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
           {kMaxSharedMemoryPerBlockOptin,
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN},
           {kMaxDynamicSharedSizeBytes,
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES},
           {kClusterDimension, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION},
           {kJitErrorLogBuffer, CU_JIT_ERROR_LOG_BUFFER},
           {kJitErrorLogBufferSize, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES},
           {kBufferId, CU_POINTER_ATTRIBUTE_BUFFER_ID},
           {kStreamNonBlocking, CU_STREAM_NON_BLOCKING},
           {kCaptureModeThreadLocal, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL},
           {kCaptureModeRelaxed, CU_STREAM_CAPTURE_MODE_RELAXED},
           {kProgrammaticStreamSerialization,
            CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION}})
    EXPECT_EQ(ours, theirs);
  EXPECT_EQ(kLegacyStream, reinterpret_cast<uintptr_t>(CU_STREAM_LEGACY));
  EXPECT_EQ(kPerThreadStream,
            reinterpret_cast<uintptr_t>(CU_STREAM_PER_THREAD));
}

TEST(CudaAbi, StructuresAgree) {
  EXPECT_EQ(sizeof(LaunchAttribute), sizeof(CUlaunchAttribute));
  EXPECT_EQ(offsetof(LaunchAttribute, value),
            offsetof(CUlaunchAttribute, value));
  EXPECT_EQ(sizeof(LaunchConfig), sizeof(CUlaunchConfig));
  EXPECT_EQ(offsetof(LaunchConfig, block), offsetof(CUlaunchConfig, blockDimX));
  EXPECT_EQ(offsetof(LaunchConfig, sharedMemoryBytes),
            offsetof(CUlaunchConfig, sharedMemBytes));
  EXPECT_EQ(offsetof(LaunchConfig, stream), offsetof(CUlaunchConfig, hStream));
  EXPECT_EQ(offsetof(LaunchConfig, attributes),
            offsetof(CUlaunchConfig, attrs));
  EXPECT_EQ(offsetof(LaunchConfig, numAttributes),
            offsetof(CUlaunchConfig, numAttrs));
}

template <typename Return, typename... Parameters>
static std::vector<size_t> getSizes(Return (*)(Parameters...)) {
  // NOLINTNEXTLINE(bugprone-sizeof-expression): pointers are what is passed.
  return {sizeof(Return), sizeof(Parameters)...};
}

/// `current` is the symbol that the header's macros make of a name.
static void expectSymbol(std::string_view ours, std::string_view current) {
  // Drivers before 12.8 have only the first version of this one.
  if (ours != "cuEventElapsedTime")
    EXPECT_EQ(ours, current);
}

TEST(CudaAbi, EntryPointsAgree) {
#define ACT_QUOTE(name) #name
#define ACT_COMPARE(name, suffix, ...)                                         \
  expectSymbol(#name suffix, ACT_QUOTE(name));                                 \
  EXPECT_EQ(getSizes(static_cast<Code (*)(__VA_ARGS__)>(nullptr)),             \
            getSizes(static_cast<decltype(&::name)>(nullptr)))                 \
      << #name;
  ACT_CUDA_ENTRY_POINTS(ACT_COMPARE)
  ACT_CUDA_LIBRARY_ENTRY_POINTS(ACT_COMPARE)
#undef ACT_COMPARE
#undef ACT_QUOTE
}

#else

TEST(CudaAbi, Agrees) { GTEST_SKIP() << "needs cuda.h of CUDA 13 or later"; }

#endif
