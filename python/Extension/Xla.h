//===- Xla.h --------------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The part of the binary interface of XLA's FFI, version 0.3, that the
// extension uses. XLA's own header comes only with jaxlib, which a build would
// then have to download.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_PYTHON_EXTENSION_XLA_H
#define ACT_PYTHON_EXTENSION_XLA_H

#include <cstddef>
#include <cstdint>

namespace actpy::xla {

inline constexpr int kMajorVersion = 0;
inline constexpr int kMinorVersion = 3;

// Values of `XLA_FFI_Error_Code`.
inline constexpr int kInvalidArgument = 3;
inline constexpr int kInternal = 13;

// Values of `XLA_FFI_AttrType`.
inline constexpr int kArrayAttribute = 1;
inline constexpr int kStringAttribute = 4;

/// The extension with which XLA asks a handler to describe itself.
inline constexpr int kMetadataExtension = 1;

/// The trait that lets XLA capture a handler's launches into a CUDA graph.
inline constexpr uint32_t kMayBeCaptured = 1;

/// A value of `XLA_FFI_DataType`, and what NumPy calls it.
struct DataType {
  int code;
  const char *name;
};

inline constexpr int kF64 = 12;
inline constexpr DataType kDataTypes[] = {
    {1, "bool"},
    {2, "int8"},
    {3, "int16"},
    {4, "int32"},
    {5, "int64"},
    {10, "float16"},
    {11, "float32"},
    {kF64, "float64"},
    {16, "bfloat16"},
    {19, "float8_e5m2"},
    {20, "float8_e4m3fn"},
    {33, "float8_e8m0fnu"},
    // Pairs of fp4 travel as uint8, whose layout XLA leaves alone.
    {6, "float4_e2m1fn_x2"},
};

struct Context;
struct Error;

struct Extension {
  size_t size;
  int type;
  Extension *next;
};

/// What every other structure with a size starts with.
struct Header {
  size_t size;
  Extension *extension;
};

struct Version {
  Header header;
  int major;
  int minor;
};

struct Metadata {
  size_t size;
  Version version;
  uint32_t traits;
};

struct MetadataExtension {
  Extension base;
  Metadata *metadata;
};

struct Buffer {
  Header header;
  int type;
  void *data;
  int64_t rank;
  const int64_t *shape;
};

struct String {
  const char *data;
  size_t size;
};

struct Array {
  int type;
  size_t size;
  const void *data;
};

struct Buffers {
  Header header;
  int64_t count;
  const int *kinds;
  const Buffer *const *items;
};

struct Attributes {
  Header header;
  int64_t count;
  const int *kinds;
  const String *const *names;
  const void *const *items;
};

struct CreateError {
  Header header;
  const char *message;
  int code;
};

struct DestroyError {
  Header header;
  Error *error;
};

/// Asks the context for a `T`.
template <typename T>
struct Get {
  Header header;
  Context *context;
  T value;
};

struct Allocate {
  Header header;
  Context *context;
  size_t size;
  size_t alignment;
  void *data;
};

struct Free {
  Header header;
  Context *context;
  size_t size;
  void *data;
};

struct Schedule {
  Header header;
  Context *context;
  void (*task)(void *data);
  void *data;
};

struct Api {
  Header header;
  Version version;
  void *internal;
  Error *(*createError)(CreateError *);
  void *getErrorMessage;
  void (*destroyError)(DestroyError *);
  void *registerHandler;
  Error *(*getStream)(Get<void *> *);
  void *typesAndStates[4];
  Error *(*allocate)(Allocate *);
  Error *(*free)(Free *);
  Error *(*schedule)(Schedule *);
  Error *(*countThreads)(Get<int64_t *> *);
  void *futuresAndRunId[4];
  Error *(*getOrdinal)(Get<int32_t> *);
};

struct CallFrame {
  Header header;
  const Api *api;
  Context *context;
  int stage;
  Buffers arguments;
  Buffers results;
  Attributes attributes;
};

using Handler = Error *(CallFrame *);

/// Returns the arguments of a function of `Api`.
template <typename T, typename... Fields>
T make(Fields... fields) {
  return {{sizeof(T), nullptr}, fields...};
}

} // namespace actpy::xla

#endif // ACT_PYTHON_EXTENSION_XLA_H
