//===- FakeDriver.c -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A stand-in for libcuda.so.1 with two GPUs, whose memory is the host's and
// whose kernels do nothing. It holds its callers to the driver's rules on
// contexts, forks and graph capture.
//
// With FAKE_DRIVER_LOG set, it prints each launch, and with
// FAKE_DRIVER_PARAMETERS its grid and parameters too. FAKE_DRIVER_DUMP names a
// folder for the PTX of each kernel. FAKE_DRIVER_MEMORY is the bytes of memory.
//
//===----------------------------------------------------------------------===//

#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { Success = 0, NoContext = 201, NotFound = 500, NotWhileCapturing = 900 };
enum { RelaxedCapture = 2, ComputeCapabilityMajor = 75 };
enum { OutOfMemory = 2, NotInitialized = 3, Version = 13000, Alignment = 256 };
enum { NoBinaryForGpu = 209, FatbinSizeOffset = 8 };
static const char fatbinMagic[] = "\x50\xed\x55\xba";

// For tests to read and set.
atomic_int fakeNumLoads, fakeNumLaunches, fakeNumWaits, fakeIsCapturing;
atomic_int fakeLoadMicroseconds, fakeLastGpu;
/// The code of a kernel's fault, which every later call returns.
atomic_int fakeFault;
/// With none, no module can be loaded either.
atomic_long fakeFreeBytes = 1L << 32;

static long totalBytes;
static pid_t initializer;
static int contexts[2] = {0, 1};
static _Thread_local int *current;
static _Thread_local int captureMode;

int cuInit(unsigned flags) {
  const char *memory = getenv("FAKE_DRIVER_MEMORY");
  if (!initializer) {
    initializer = getpid();
    totalBytes = memory ? (fakeFreeBytes = atol(memory)) : fakeFreeBytes;
  }
  return initializer == getpid() ? Success : NotInitialized;
}

int cuDriverGetVersion(int *version) {
  *version = Version;
  return Success;
}

static int checkCall(void) {
  if (initializer != getpid())
    return NotInitialized;
  return current ? fakeFault : NoContext;
}

/// Checks a call that a capture forbids, unless its thread is relaxed.
static int checkUnsafeCall(void) {
  if (checkCall() != Success)
    return checkCall();
  return fakeIsCapturing && captureMode != RelaxedCapture ? NotWhileCapturing
                                                          : Success;
}

int cuThreadExchangeStreamCaptureMode(int *mode) {
  int previous = captureMode;
  captureMode = *mode;
  *mode = previous;
  return Success;
}

int cuGetErrorString(int code, const char **text) {
  *text = "the fake driver refuses";
  return Success;
}

int cuDeviceGetCount(int *count) {
  *count = 2;
  return Success;
}

int cuDeviceGet(int *device, int ordinal) {
  *device = ordinal;
  return Success;
}

int cuDeviceGetName(char *name, int size, int device) {
  snprintf(name, size, "Fake GPU");
  return Success;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  *value = attribute == ComputeCapabilityMajor ? 9 : 0;
  return Success;
}

int cuDevicePrimaryCtxRetain(int **context, int device) {
  *context = &contexts[device];
  return Success;
}

int cuCtxGetCurrent(int **context) {
  *context = current;
  return Success;
}

int cuCtxPushCurrent_v2(int *context) {
  current = context;
  return Success;
}

int cuCtxPopCurrent_v2(int **context) {
  *context = current;
  current = NULL;
  return Success;
}

int cuMemGetInfo_v2(size_t *free, size_t *total) {
  *free = fakeFreeBytes;
  *total = totalBytes;
  return checkCall();
}

/// An allocation's size is kept in front of it.
int cuMemAlloc_v2(char **memory, size_t size) {
  if (checkUnsafeCall() != Success)
    return checkUnsafeCall();
  if (size > (size_t)fakeFreeBytes)
    return OutOfMemory;
  fakeFreeBytes -= size;
  size_t *header = aligned_alloc(Alignment, (size / Alignment + 2) * Alignment);
  *header = size;
  *memory = (char *)header + Alignment;
  return Success;
}

int cuMemFree_v2(char *memory) {
  size_t *header = (size_t *)(memory - Alignment);
  fakeFreeBytes += *header;
  free(header);
  return checkUnsafeCall();
}

int cuStreamCreate(void **stream, unsigned flags) {
  *stream = contexts;
  return Success;
}

int cuStreamSynchronize(void *stream) {
  ++fakeNumWaits;
  return fakeIsCapturing && !stream ? NotWhileCapturing : checkUnsafeCall();
}

/// Takes a fat binary that mentions these GPUs' chip. Each zero byte becomes a
/// parenthesis, so that a kernel's name is found as it is in PTX.
static int loadFatbin(char **module, const char *image) {
  size_t size;
  memcpy(&size, image + FatbinSizeOffset, sizeof(size));
  char *text = calloc(size + 1, 1);
  for (size_t i = 0; i < size; ++i)
    text[i] = image[i] ? image[i] : '(';
  if (!strstr(text, "sm_90")) {
    free(text);
    return NoBinaryForGpu;
  }
  if (getenv("FAKE_DRIVER_LOG"))
    printf("load machine code\n");
  *module = text;
  return checkUnsafeCall();
}

int cuModuleLoadDataEx(char **module, const char *ptx, unsigned numOptions,
                       int *options, void **values) {
  if (fakeLoadMicroseconds)
    usleep(fakeLoadMicroseconds);
  if (fakeFreeBytes == 0)
    return OutOfMemory;
  if (strncmp(ptx, fatbinMagic, strlen(fatbinMagic)) == 0)
    return loadFatbin(module, ptx);
  *module = strdup(ptx);
  ++fakeNumLoads;
  return checkUnsafeCall();
}

int cuModuleUnload(char *module) {
  free(module);
  return checkUnsafeCall();
}

/// A function is its name, where it stands in the PTX.
int cuModuleGetFunction(const char **function, const char *module,
                        const char *name) {
  char text[1024];
  snprintf(text, sizeof(text), "%s(", name);
  *function = strstr(module, text);

  const char *folder = getenv("FAKE_DRIVER_DUMP");
  if (folder) {
    snprintf(text, sizeof(text), "%s/%s.ptx", folder, name);
    FILE *file = fopen(text, "w");
    fputs(module, file);
    fclose(file);
  }
  return *function ? Success : NotFound;
}

struct LaunchConfig {
  unsigned grid[3], block[3], sharedMemoryBytes;
  void *stream, *attributes;
  unsigned numAttributes;
};

/// Reads the parameters as the PTX declares them. An address is "p".
static void printParameters(const char *function, void **parameters) {
  const char *end = strchr(function, ')');
  for (const char *text = function;
       (text = strstr(text + 1, ".param .")) && text < end; ++parameters) {
    // A 16-bit float is an array of as many bytes as its alignment.
    int bits = 0;
    if (sscanf(text, ".param .align %d", &bits) == 1)
      bits *= 8;
    else
      bits = atoi(text + strlen(".param .u"));
    int64_t value = 0;
    memcpy(&value, *parameters, bits / 8);
    if (bits != 64)
      printf(" %#llx", (long long)value);
    else if (strncmp(text, ".param .u64 .ptr", strlen(".param .u64 .ptr")) == 0)
      printf(value ? " p" : " null");
    else
      printf(" %lld", (long long)value);
  }
  printf("\n");
}

int cuLaunchKernelEx(const struct LaunchConfig *config, const char *function,
                     void **parameters, void **extra) {
  if (checkCall() != Success)
    return checkCall();
  fakeLastGpu = *current;
  ++fakeNumLaunches;
  if (getenv("FAKE_DRIVER_LOG"))
    printf("launch %.*s on GPU %d, stream %p, with %u attributes\n",
           (int)strcspn(function, "("), function, *current, config->stream,
           config->numAttributes);
  if (getenv("FAKE_DRIVER_PARAMETERS")) {
    printf("%u blocks of %u:", config->grid[0], config->block[0]);
    printParameters(function, parameters);
  }
  return Success;
}

#define SUCCEED(name)                                                          \
  int name(void) { return Success; }

SUCCEED(cuDevicePrimaryCtxRelease_v2)
SUCCEED(cuEventCreate)
SUCCEED(cuEventDestroy_v2)
SUCCEED(cuEventElapsedTime)
SUCCEED(cuEventRecord)
SUCCEED(cuGraphDestroy)
SUCCEED(cuGraphExecDestroy)
SUCCEED(cuGraphInstantiateWithFlags)
SUCCEED(cuGraphLaunch)
SUCCEED(cuMemcpyDtoH_v2)
SUCCEED(cuMemcpyHtoDAsync_v2)
SUCCEED(cuMemcpyHtoD_v2)
SUCCEED(cuStreamBeginCapture_v2)
SUCCEED(cuStreamDestroy_v2)
SUCCEED(cuStreamEndCapture)
