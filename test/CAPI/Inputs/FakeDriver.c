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
// FAKE_DRIVER_PARAMETERS its grid and parameters too. FAKE_DRIVER_MEMORY is the
// bytes of memory. Built with FAKE_DRIVER_OLD, it is a driver for CUDA 11.8.
//
//===----------------------------------------------------------------------===//

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { Success = 0, NoContext = 201, NotFound = 500, NotWhileCapturing = 900 };
enum { RelaxedCapture = 2, ComputeCapabilityMajor = 75 };
enum { OutOfMemory = 2, NotInitialized = 3, Alignment = 256 };
enum { NoBinaryForGpu = 209, FatbinSizeOffset = 8, InvalidHandle = 400 };
enum { InvalidValue = 1, PerThreadStream = 2, MaxDepth = 8, MaxName = 1024 };
#ifdef FAKE_DRIVER_OLD
enum { Version = 11080 };
#else
enum { Version = 13000 };
#endif
static const char fatbinMagic[] = "\x50\xed\x55\xba";

// For tests to read and set.
atomic_int fakeNumLoads, fakeNumLaunches, fakeNumWaits, fakeIsCapturing;
atomic_int fakeLastGpu;
/// The loads on any thread but the one that started the driver.
atomic_int fakeNumLoadsElsewhere;
void *_Atomic fakeLastContext;
/// The code of a kernel's fault, which every later call returns.
atomic_int fakeFault;
/// With none, no module can be loaded either.
atomic_long fakeFreeBytes = 1L << 32;

static long totalBytes;
static pid_t initializer;
static pthread_t firstThread;

/// A stream that this driver makes is the address of its context. Any other
/// belongs to the primary context that was retained last.
typedef struct Context {
  int gpu;
  /// Changes when it is destroyed.
  atomic_int generation;
} Context;
/// The primary contexts, and then one on each GPU for `cuCtxCreate`.
static Context contexts[4] = {{0, 0}, {1, 0}, {0, 0}, {1, 0}};
static Context *_Atomic lastRetained;
static _Thread_local Context *current, *stack[MaxDepth];
static _Thread_local int depth;
static _Thread_local int captureMode;

int cuInit(unsigned flags) {
  const char *memory = getenv("FAKE_DRIVER_MEMORY");
  if (!initializer) {
    initializer = getpid();
    firstThread = pthread_self();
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

int cuDevicePrimaryCtxRetain(Context **context, int device) {
  lastRetained = *context = &contexts[device];
  return Success;
}

int cuCtxGetCurrent(Context **context) {
  *context = current;
  return Success;
}

int cuCtxGetDevice(int *device) {
  if (!current)
    return NoContext;
  *device = current->gpu;
  return Success;
}

int cuCtxPushCurrent_v2(Context *context) {
  stack[depth++] = current;
  current = context;
  return Success;
}

int cuCtxPopCurrent_v2(Context **context) {
  *context = current;
  current = stack[--depth];
  return Success;
}

/// Gives the same handle each time, as a driver may once it is destroyed.
int cuCtxCreate_v2(Context **context, unsigned flags, int device) {
  *context = &contexts[2 + device];
  return cuCtxPushCurrent_v2(*context);
}

int cuCtxDestroy_v2(Context *context) {
  ++context->generation;
  return context == current ? cuCtxPopCurrent_v2(&context) : Success;
}

int cuStreamGetCtx(void *stream, Context **context) {
  uintptr_t address = (uintptr_t)stream;
  if (address <= PerThreadStream)
    *context = current;
  else if (address - (uintptr_t)contexts < sizeof(contexts))
    *context = stream;
  else
    *context = lastRetained;
  return *context ? Success : NoContext;
}

/// Where something was made. It goes when that context is destroyed.
typedef struct Owner {
  Context *context;
  int generation;
} Owner;

static Owner getOwner(void) { return (Owner){current, current->generation}; }

static int isAlive(Owner owner) {
  return owner.generation == owner.context->generation;
}

int cuMemGetInfo_v2(size_t *free, size_t *total) {
  *free = fakeFreeBytes;
  *total = totalBytes;
  return checkCall();
}

/// What is kept in front of an allocation.
typedef struct Header {
  size_t size;
  unsigned long long id;
  Owner owner;
} Header;

int cuMemAlloc_v2(char **memory, size_t size) {
  static atomic_ullong lastId;
  if (checkUnsafeCall() != Success)
    return checkUnsafeCall();
  if (size > (size_t)fakeFreeBytes)
    return OutOfMemory;
  fakeFreeBytes -= size;
  Header *header = aligned_alloc(Alignment, (size / Alignment + 2) * Alignment);
  *header = (Header){size, ++lastId, getOwner()};
  *memory = (char *)header + Alignment;
  return Success;
}

int cuMemAllocAsync(char **memory, size_t size, void *stream) {
  return cuMemAlloc_v2(memory, size);
}

int cuMemFree_v2(char *memory) {
  Header *header = (Header *)(memory - Alignment);
  fakeFreeBytes += header->size;
  free(header);
  return checkUnsafeCall();
}

/// The attribute is taken to be the buffer's ID.
int cuPointerGetAttribute(unsigned long long *id, int attribute, char *memory) {
  Header *header = (Header *)(memory - Alignment);
  *id = header->id;
  return isAlive(header->owner) ? Success : InvalidValue;
}

int cuStreamCreate(void **stream, unsigned flags) {
  *stream = current;
  return checkCall();
}

int cuStreamSynchronize(void *stream) {
  ++fakeNumWaits;
  return fakeIsCapturing && !stream ? NotWhileCapturing : checkUnsafeCall();
}

typedef struct Function {
  /// Its name, where that stands in the PTX.
  const char *text;
  struct Module *module;
  struct Function *next;
} Function;

/// A module, or without an owner a library.
typedef struct Module {
  char *text;
  Owner owner;
  Function *functions;
} Module;

/// Takes a fat binary that mentions these GPUs' chip. Each zero byte becomes a
/// parenthesis, so that a kernel's name is found as it is in PTX.
static char *readFatbin(const char *image) {
  size_t size;
  memcpy(&size, image + FatbinSizeOffset, sizeof(size));
  char *text = calloc(size + 1, 1);
  for (size_t i = 0; i < size; ++i)
    text[i] = image[i] ? image[i] : '(';
  if (!strstr(text, "sm_90")) {
    free(text);
    return NULL;
  }
  if (getenv("FAKE_DRIVER_LOG"))
    printf("load machine code\n");
  return text;
}

static int load(Module **module, const char *image) {
  if (checkUnsafeCall() != Success)
    return checkUnsafeCall();
  if (fakeFreeBytes == 0)
    return OutOfMemory;
  int isFatbin = strncmp(image, fatbinMagic, strlen(fatbinMagic)) == 0;
  char *text = isFatbin ? readFatbin(image) : strdup(image);
  if (!text)
    return NoBinaryForGpu;
  *module = calloc(1, sizeof(Module));
  (*module)->text = text;
  ++fakeNumLoads;
  fakeNumLoadsElsewhere += !pthread_equal(pthread_self(), firstThread);
  return Success;
}

int cuModuleLoadDataEx(Module **module, const char *image, unsigned numOptions,
                       int *options, void **values) {
  int code = load(module, image);
  if (code == Success)
    (*module)->owner = getOwner();
  return code;
}

int cuModuleUnload(Module *module) {
  for (Function *next; module->functions; module->functions = next) {
    next = module->functions->next;
    free(module->functions);
  }
  free(module->text);
  free(module);
  return checkUnsafeCall();
}

int cuModuleGetFunction(Function **function, Module *module, const char *name) {
  char text[MaxName];
  snprintf(text, sizeof(text), "%s(", name);
  const char *found = strstr(module->text, text);
  if (!found)
    return NotFound;
  *function = malloc(sizeof(Function));
  **function = (Function){found, module, module->functions};
  module->functions = *function;
  return Success;
}

int cuFuncSetAttribute(Function *function, int attribute, int value) {
  return Success;
}

#ifndef FAKE_DRIVER_OLD
int cuKernelSetAttribute(int attribute, int value, Function *kernel,
                         int device) {
  return Success;
}

int cuLibraryLoadData(Module **library, const char *image, int *jitOptions,
                      void **jitValues, unsigned numJitOptions, int *options,
                      void **values, unsigned numOptions) {
  return load(library, image);
}

int cuLibraryUnload(Module *library) {
  cuModuleUnload(library);
  return Success;
}

int cuLibraryGetKernel(Function **kernel, Module *library, const char *name) {
  return cuModuleGetFunction(kernel, library, name);
}

int cuKernelGetFunction(Function **function, Function *kernel) {
  *function = kernel;
  return checkUnsafeCall();
}
#endif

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

int cuLaunchKernelEx(const struct LaunchConfig *config, const Function *kernel,
                     void **parameters, void **extra) {
  if (checkCall() != Success)
    return checkCall();
  Context *context = NULL;
  cuStreamGetCtx(config->stream, &context);
  Owner owner = kernel->module->owner;
  if (owner.context &&
      (owner.context != context || context != current || !isAlive(owner)))
    return InvalidHandle;
  const char *function = kernel->text;
  fakeLastContext = context;
  fakeLastGpu = context->gpu;
  ++fakeNumLaunches;
  if (getenv("FAKE_DRIVER_LOG"))
    printf("launch %.*s on GPU %d, stream %p, with %u attributes\n",
           (int)strcspn(function, "("), function, context->gpu, config->stream,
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
