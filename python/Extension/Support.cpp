//===- Support.cpp --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Errors and devices.
//
//===----------------------------------------------------------------------===//

#include "Support.h"

#include <map>

using namespace actpy;

bool actpy::fail(PyObject *type, const std::string &message) {
  // A diagnostic may quote a part of a character.
  if (Ref text{PyUnicode_DecodeUTF8(message.data(), message.size(), "replace")})
    PyErr_SetObject(type, text.get());
  return false;
}

static PyObject *getExceptionType(ActErrorKind kind) {
  switch (kind) {
  case ActErrorKindType:
    return PyExc_TypeError;
  case ActErrorKindValue:
  case ActErrorKindProgram:
    return PyExc_ValueError;
  case ActErrorKindDevice:
    break;
  }
  return PyExc_RuntimeError;
}

bool actpy::check(ActError *error) {
  if (!error)
    return true;
  fail(getExceptionType(actErrorGetKind(error)), actErrorGetMessage(error));
  actErrorDestroy(error);
  return false;
}

const ActDevice *actpy::getDevice(dlpack::Device device) {
  if (device.type == dlpack::kCpu) {
    static const ActDevice *cpu = actDeviceOpenCpu();
    return cpu;
  }
  static auto &gpus = *new std::map<int, ActDevice *>();
  ActDevice *&gpu = gpus[device.id];
  return gpu || check(actDeviceOpenCuda(device.id, &gpu)) ? gpu : nullptr;
}

std::string actpy::getName(dlpack::Device device) {
  if (device.type == dlpack::kCpu)
    return "cpu";
  if (device.type == dlpack::kCuda)
    return "cuda:" + std::to_string(device.id);
  return "a device of DLPack type " + std::to_string(device.type);
}
