//===- DLPack.h -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The part of DLPack's binary interface, version 1, that the extension uses.
// Distributions still ship a header that predates it.
//
//===----------------------------------------------------------------------===//

#ifndef ACT_PYTHON_EXTENSION_DLPACK_H
#define ACT_PYTHON_EXTENSION_DLPACK_H

#include <cstdint>

namespace actpy::dlpack {

inline constexpr uint32_t kMajorVersion = 1;
/// The first with the 8-bit float types.
inline constexpr uint32_t kMinorVersion = 1;

// Values of `DLDeviceType`.
inline constexpr int32_t kCpu = 1;
inline constexpr int32_t kCuda = 2;
inline constexpr int32_t kCudaHost = 3;
inline constexpr int32_t kCudaManaged = 13;

// Values of `DLDataTypeCode`.
inline constexpr uint8_t kUInt = 1;
inline constexpr uint8_t kComplex = 5;

// Bits of `VersionedTensor::flags`.
inline constexpr uint64_t kIsReadOnly = 1;
inline constexpr uint64_t kIsCopied = 2;

struct Version {
  uint32_t major = kMajorVersion;
  uint32_t minor = kMinorVersion;
};

struct Device {
  int32_t type = kCpu;
  int32_t id = 0;

  bool operator==(Device other) const {
    return type == other.type && id == other.id;
  }
};

struct DataType {
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
};

/// A `DLTensor`.
struct Tensor {
  void *data;
  Device device;
  int32_t rank;
  DataType type;
  int64_t *shape;
  /// Before version 1.2, null means row-major.
  int64_t *strides;
  uint64_t byteOffset;
};

/// A `DLManagedTensor`.
struct LegacyTensor {
  static constexpr const char *kCapsule = "dltensor";

  Tensor tensor;
  void *context;
  void (*deleter)(LegacyTensor *);
};

/// A `DLManagedTensorVersioned`.
struct VersionedTensor {
  static constexpr const char *kCapsule = "dltensor_versioned";

  Version version;
  void *context;
  void (*deleter)(VersionedTensor *);
  uint64_t flags;
  Tensor tensor;
};

/// A `DLPackExchangeAPI`. Its functions return 0, or set a Python exception.
struct ExchangeApi {
  static constexpr const char *kCapsule = "dlpack_exchange_api";

  Version version;
  /// The table of an older major version, or null.
  const ExchangeApi *previous;
  void *allocate;
  void *exportManaged;
  void *importManaged;
  /// May be null.
  int (*view)(void *object, Tensor *tensor);
  int (*getCurrentStream)(int32_t deviceType, int32_t deviceId, void **stream);
};

static_assert(sizeof(Tensor) == 48 && sizeof(VersionedTensor) == 80 &&
              sizeof(ExchangeApi) == 56);

} // namespace actpy::dlpack

#endif // ACT_PYTHON_EXTENSION_DLPACK_H
