//===- Runtime.h ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The C interface to the runtime: load an artifact, and launch its functions on
// the caller's memory and stream. Its library, ActCAPIRuntime, holds no LLVM.
//
// Any function may be called from any thread, on objects that other threads are
// using, unless it destroys them. None prints or aborts. Pointers must not be
// null unless a comment allows it.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_C_RUNTIME_H
#define ACT_C_RUNTIME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

//===----------------------------------------------------------------------===//
// Errors
//===----------------------------------------------------------------------===//

/// A function that can fail returns null or an error, which the caller then
/// owns. After an error, its outputs are unchanged.
typedef struct ActError ActError;

typedef enum ActErrorKind {
  /// The number of operands or the type of one is wrong.
  ActErrorKindType,
  /// A shape, a scalar, a name or the operands' memory is wrong.
  ActErrorKindValue,
  /// The source, the options or the artifact is invalid.
  ActErrorKindProgram,
  /// The device is missing, is out of memory, or has failed.
  ActErrorKindDevice,
} ActErrorKind;

ActErrorKind actErrorGetKind(const ActError *error);

/// The message lives as long as the error.
const char *actErrorGetMessage(const ActError *error);

/// Every function that destroys something accepts null.
void actErrorDestroy(ActError *error);

//===----------------------------------------------------------------------===//
// Devices and buffers
//===----------------------------------------------------------------------===//

typedef struct ActDevice ActDevice;

/// Memory that the library allocated: on a device, or text on the host.
typedef struct ActBuffer ActBuffer;

ActDevice *actDeviceOpenCpu(void);

/// Loads the NVIDIA driver, and takes the primary context of GPU `ordinal`.
ActError *actDeviceOpenCuda(int ordinal, ActDevice **device);

/// Programs and buffers keep their device open for as long as they need it.
void actDeviceDestroy(ActDevice *device);

/// For a caller that has no allocator of its own.
ActError *actDeviceAllocate(const ActDevice *device, size_t size,
                            ActBuffer **buffer);

/// The same, filled with zeros: for a result whose dead rows may be read.
ActError *actDeviceAllocateZeroed(const ActDevice *device, size_t size,
                                  ActBuffer **buffer);

/// Waits for the work on the default stream.
ActError *actDeviceSynchronize(const ActDevice *device);

/// Text is followed by a zero byte, which its size does not count.
void *actBufferGetData(const ActBuffer *buffer);
size_t actBufferGetSize(const ActBuffer *buffer);
void actBufferDestroy(ActBuffer *buffer);

//===----------------------------------------------------------------------===//
// Programs
//===----------------------------------------------------------------------===//

/// A compiled module on a device.
typedef struct ActProgram ActProgram;

/// A function of a program, which owns it.
typedef struct ActFunction ActFunction;

/// Loads the bytes of an `.act` file onto a GPU.
ActError *actProgramLoad(const void *artifact, size_t size,
                         const ActDevice *device, ActProgram **program);

/// No stream or CUDA graph may still hold one of the program's launches.
void actProgramDestroy(ActProgram *program);

size_t actProgramGetNumFunctions(const ActProgram *program);

/// Returns null if there is no function at `index`.
const ActFunction *actProgramGetFunction(const ActProgram *program,
                                         size_t index);

/// A null or empty `name` stands for the only function.
ActError *actProgramLookup(const ActProgram *program, const char *name,
                           const ActFunction **function);

//===----------------------------------------------------------------------===//
// Signatures
//===----------------------------------------------------------------------===//

typedef enum ActElementType {
  ActElementTypeF16,
  ActElementTypeBF16,
  ActElementTypeF32,
  ActElementTypeF64,
  ActElementTypeF8E4M3FN,
  ActElementTypeF8E5M2,
  ActElementTypeI32,
  /// A byte that is 0 or not. A result is 0 or 1.
  ActElementTypeI1,
  ActElementTypeI8,
  ActElementTypeI16,
  ActElementTypeI64,
  ActElementTypeF8E8M0FNU,
  /// A byte with two f4E2M1FN, the first in its low bits. Extents and strides
  /// count bytes, so the last extent is half of that in MLIR.
  ActElementTypeF4E2M1FNX2,
} ActElementType;

/// The type of an argument or a result. A scalar result is a tensor of rank 0.
typedef struct ActParameter {
  ActElementType type;
  bool isScalar;
  size_t rank;
  /// A dynamic extent is -1.
  const int64_t *shape;
} ActParameter;

const char *actFunctionGetName(const ActFunction *function);

/// Each returns an array that the function owns, and its length in `count`.
const ActParameter *actFunctionGetArguments(const ActFunction *function,
                                            size_t *count);
const ActParameter *actFunctionGetResults(const ActFunction *function,
                                          size_t *count);

//===----------------------------------------------------------------------===//
// Calls
//===----------------------------------------------------------------------===//

/// A view of memory on the program's device, or a scalar argument.
typedef struct ActOperand {
  ActElementType type;
  /// The element whose indices are all 0.
  void *data;
  size_t rank;
  const int64_t *shape;
  /// In elements. Null means row-major without gaps.
  const int64_t *strides;
  /// If set, only `scalar` is read, and is rounded to its parameter's type.
  bool isScalar;
  double scalar;
} ActOperand;

/// Room for the extents and the strides of a result, as many as its rank.
typedef struct ActLayout {
  int64_t *shape;
  int64_t *strides;
} ActLayout;

/// Checks `arguments`, without reading their `data`, and says what to allocate.
/// `results` has a layout for each result, whose strides will leave no gaps and
/// follow the arguments' order of dimensions.
ActError *actFunctionInferResults(const ActFunction *function,
                                  const ActOperand *arguments,
                                  size_t numArguments, const ActLayout *results,
                                  size_t *workspaceSize);

typedef struct ActCall {
  const ActOperand *arguments;
  size_t numArguments;
  /// These may have any strides, and may be exactly an argument.
  const ActOperand *results;
  size_t numResults;
  /// Scratch memory aligned to 16 bytes. May be null if none is needed.
  void *workspace;
  size_t workspaceSize;
  /// A `CUstream` or `cudaStream_t`, in whose context the kernels run. Null is
  /// the default stream: the current context's if that is on the program's GPU,
  /// and otherwise the primary context's.
  void *stream;
} ActCall;

/// Checks the whole call, and only then starts its kernels. On a GPU it takes
/// no memory, copies nothing and does not wait.
ActError *actFunctionLaunch(const ActFunction *function, const ActCall *call);

/// What each thread that takes part in a job calls.
typedef void (*ActWork)(void *job);

/// The threads among which the CPU shares a large call. They change no bit of a
/// result.
typedef struct ActThreads {
  /// The most, with the caller. 0 stands for `ACT_NUM_THREADS`, or else for the
  /// CPUs on which the caller may run.
  size_t count;
  /// Calls `work(job)` at least once, at best on `count` threads side by side,
  /// and returns when every call has. Null stands for the library's own pool.
  void (*run)(ActWork work, void *job, size_t count, void *context);
  void *context;
} ActThreads;

/// `actFunctionLaunch` is this with all of `threads` zero. A GPU ignores them.
ActError *actFunctionLaunchOnThreads(const ActFunction *function,
                                     const ActCall *call,
                                     const ActThreads *threads);

#ifdef __cplusplus
}
#endif

#endif // ACT_C_RUNTIME_H
