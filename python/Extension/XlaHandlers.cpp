//===- XlaHandlers.cpp ----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Turns XLA's call frames into launches.
//
//===----------------------------------------------------------------------===//

#include "XlaHandlers.h"

#include "XlaFunctions.h"
#include "act/Artifact/Formats.h"

#include <cfenv>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>

using namespace actpy;

/// What `ActCall::workspace` must have.
static constexpr size_t kWorkspaceAlignment = 16;
static_assert(alignof(std::max_align_t) >= kWorkspaceAlignment);

//===----------------------------------------------------------------------===//
// Reading a call
//===----------------------------------------------------------------------===//

/// Returns whether XLA only asks for the handler's description, and gives it.
static bool describeHandler(const xla::CallFrame &frame, uint32_t traits = 0) {
  xla::Extension *extension = frame.header.extension;
  if (!extension || extension->type != xla::kMetadataExtension)
    return false;
  xla::Metadata &metadata =
      *reinterpret_cast<xla::MetadataExtension *>(extension)->metadata;
  metadata.version =
      xla::make<xla::Version>(xla::kMajorVersion, xla::kMinorVersion);
  metadata.traits = traits;
  return true;
}

static xla::Error *fail(const xla::CallFrame &frame, const std::string &problem,
                        int code = xla::kInvalidArgument) {
  std::string message = "act: " + problem;
  auto request = xla::make<xla::CreateError>(message.c_str(), code);
  return frame.api->createError(&request);
}

/// Takes over `error`, if there is one.
static xla::Error *convert(const xla::CallFrame &frame, ActError *error) {
  if (!error)
    return nullptr;
  bool isFromDevice = actErrorGetKind(error) == ActErrorKindDevice;
  xla::Error *converted =
      fail(frame, actErrorGetMessage(error),
           isFromDevice ? xla::kInternal : xla::kInvalidArgument);
  actErrorDestroy(error);
  return converted;
}

static std::string_view view(const xla::String &string) {
  return {string.data, string.size};
}

template <typename T>
static const T *findAttribute(const xla::CallFrame &frame,
                              std::string_view name, int kind) {
  const xla::Attributes &attributes = frame.attributes;
  for (int64_t i = 0; i < attributes.count; ++i)
    if (view(*attributes.names[i]) == name && attributes.kinds[i] == kind)
      return static_cast<const T *>(attributes.items[i]);
  return nullptr;
}

static std::optional<ActElementType> findElementType(int code) {
  for (const xla::DataType &type : xla::kDataTypes)
    if (type.code == code)
      for (const actrt::ElementFormat &format : actrt::kFormats)
        if (std::string_view(format.arrayName) == type.name)
          return static_cast<ActElementType>(format.type);
  return std::nullopt;
}

/// Returns false if there is no such buffer, or act lacks its element type.
static bool addBuffer(const xla::Buffers &buffers, int64_t index,
                      std::vector<ActOperand> &operands) {
  if (index >= buffers.count)
    return false;
  const xla::Buffer &buffer = *buffers.items[index];
  std::optional<ActElementType> type = findElementType(buffer.type);
  if (type)
    operands.push_back({*type, buffer.data, static_cast<size_t>(buffer.rank),
                        buffer.shape, /*strides=*/nullptr, false, 0});
  return type.has_value();
}

namespace {
/// A call frame in the terms of the C API.
struct Call {
  xla::Error *read(const xla::CallFrame &frame, std::optional<int> gpu);

  ActCall get(void *workspace, size_t workspaceBytes, void *stream) const {
    return {arguments.data(), arguments.size(), results.data(), results.size(),
            workspace,        workspaceBytes,   stream};
  }

  const ActFunction *function = nullptr;
  std::vector<ActOperand> arguments;
  std::vector<ActOperand> results;

private:
  bool readOperands(const xla::CallFrame &frame, const xla::Array &scalars);
};
} // namespace

bool Call::readOperands(const xla::CallFrame &frame,
                        const xla::Array &scalars) {
  size_t count = 0;
  const ActParameter *parameters = actFunctionGetArguments(function, &count);
  arguments.reserve(count);
  for (size_t i = 0, numScalars = 0; i < count; ++i) {
    if (!parameters[i].isScalar) {
      if (!addBuffer(frame.arguments, i - numScalars, arguments))
        return false;
      continue;
    }
    if (numScalars == scalars.size)
      return false;
    ActOperand &scalar = arguments.emplace_back();
    scalar.isScalar = true;
    scalar.scalar = static_cast<const double *>(scalars.data)[numScalars++];
  }

  actFunctionGetResults(function, &count);
  results.reserve(count);
  for (size_t i = 0; i < count; ++i)
    if (!addBuffer(frame.results, i, results))
      return false;
  return true;
}

xla::Error *Call::read(const xla::CallFrame &frame, std::optional<int> gpu) {
  FunctionKey key = {gpu, {}, {}, {}};
  for (auto [name, field] :
       {std::pair("source", &key.source), std::pair("entry", &key.entry),
        std::pair("options", &key.options)}) {
    auto *text = findAttribute<xla::String>(frame, name, xla::kStringAttribute);
    if (!text)
      return fail(frame, std::string("the call lacks the string ") + name);
    *field = view(*text);
  }
  auto *scalars =
      findAttribute<xla::Array>(frame, "scalars", xla::kArrayAttribute);
  if (scalars && scalars->type != xla::kF64)
    return fail(frame, "the call's scalars must be f64");

  if (ActError *error = findFunction(key, &function))
    return convert(frame, error);
  if (!readOperands(frame, scalars ? *scalars : xla::Array{}))
    return fail(frame, "the call has too few operands for '" +
                           std::string(key.entry) +
                           "', or one of a type that act lacks");
  return nullptr;
}

//===----------------------------------------------------------------------===//
// The CPU
//===----------------------------------------------------------------------===//

/// Returns whether there was no error, and drops one that there was.
static bool succeeded(const xla::CallFrame &frame, xla::Error *error) {
  if (!error)
    return true;
  auto request = xla::make<xla::DestroyError>(error);
  frame.api->destroyError(&request);
  return false;
}

/// The caller is one of the pool's threads, and the others may all be waiting
/// for it. So it waits only for the tasks that have begun, and one that begins
/// later finds the job closed.
static void runOnXlaThreads(ActWork work, void *job, size_t count,
                            void *context) {
  struct Invitation {
    ActWork work;
    void *job;
    std::shared_mutex mutex;
  };
  using Handle = std::shared_ptr<Invitation>;
  auto accept = [](void *data) {
    std::unique_ptr<Handle> handle(static_cast<Handle *>(data));
    Invitation &invitation = **handle;
    std::shared_lock lock(invitation.mutex);
    if (invitation.job)
      invitation.work(invitation.job);
  };

  const auto &frame = *static_cast<const xla::CallFrame *>(context);
  auto invitation = std::make_shared<Invitation>();
  invitation->work = work;
  invitation->job = job;
  for (size_t i = 1; i < count; ++i) {
    auto *handle = new Handle(invitation);
    auto request = xla::make<xla::Schedule>(frame.context, +accept, handle);
    if (!succeeded(frame, frame.api->schedule(&request)))
      delete handle;
  }
  work(job);
  std::scoped_lock lock(invitation->mutex);
  invitation->job = nullptr;
}

static xla::Error *launchOnCpu(xla::CallFrame &frame) {
  Call call;
  Requirements needs;
  if (xla::Error *error = call.read(frame, std::nullopt))
    return error;
  if (ActError *error = findRequirements(call.function, call.arguments, needs))
    return convert(frame, error);
  std::unique_ptr<void, decltype(&std::free)> workspace(
      std::malloc(needs.workspaceBytes), std::free);
  if (!workspace && needs.workspaceBytes)
    return fail(frame, "there is no memory for the workspace", xla::kInternal);

  int64_t numThreads = 0;
  auto request = xla::make<xla::Get<int64_t *>>(frame.context, &numThreads);
  ActThreads threads = {};
  if (succeeded(frame, frame.api->countThreads(&request)))
    threads = {static_cast<size_t>(numThreads), runOnXlaThreads, &frame};
  ActCall launch = call.get(workspace.get(), needs.workspaceBytes, nullptr);
  return convert(frame,
                 actFunctionLaunchOnThreads(call.function, &launch, &threads));
}

xla::Error *actpy::handleOnCpu(xla::CallFrame *frame) {
  if (describeHandler(*frame))
    return nullptr;
  // XLA's threads flush subnormal numbers to zero, which act's do not.
  std::fenv_t mode;
  std::fegetenv(&mode);
  std::fesetenv(FE_DFL_ENV);
  xla::Error *error = launchOnCpu(*frame);
  std::fesetenv(&mode);
  return error;
}

//===----------------------------------------------------------------------===//
// GPUs
//===----------------------------------------------------------------------===//

static xla::Error *readOnGpu(const xla::CallFrame &frame, Call &call) {
  auto ordinal = xla::make<xla::Get<int32_t>>(frame.context, 0);
  xla::Error *error = frame.api->getOrdinal(&ordinal);
  return error ? error : call.read(frame, ordinal.value);
}

static xla::Error *launchOnGpu(const xla::CallFrame &frame, const Call &call,
                               void *workspace, size_t workspaceBytes) {
  auto stream = xla::make<xla::Get<void *>>(frame.context, nullptr);
  if (xla::Error *error = frame.api->getStream(&stream))
    return error;
  ActCall launch = call.get(workspace, workspaceBytes, stream.value);
  return convert(frame, actFunctionLaunch(call.function, &launch));
}

xla::Error *actpy::handleOnGpu(xla::CallFrame *frame) {
  if (describeHandler(*frame))
    return nullptr;
  Call call;
  Requirements needs;
  if (xla::Error *error = readOnGpu(*frame, call))
    return error;
  if (ActError *error = findRequirements(call.function, call.arguments, needs))
    return convert(*frame, error);
  if (!needs.workspaceBytes)
    return launchOnGpu(*frame, call, nullptr, 0);

  auto loan = xla::make<xla::Allocate>(frame->context, needs.workspaceBytes,
                                       kWorkspaceAlignment, nullptr);
  if (xla::Error *error = frame->api->allocate(&loan))
    return error;
  xla::Error *error = launchOnGpu(*frame, call, loan.data, loan.size);
  // Whatever gets this memory next comes after the launch on the stream.
  auto request = xla::make<xla::Free>(frame->context, loan.size, loan.data);
  xla::Error *later = frame->api->free(&request);
  if (!error)
    return later;
  succeeded(*frame, later);
  return error;
}

xla::Error *actpy::handlePlannedOnGpu(xla::CallFrame *frame) {
  if (describeHandler(*frame, xla::kMayBeCaptured))
    return nullptr;
  Call call;
  if (xla::Error *error = readOnGpu(*frame, call))
    return error;
  // A function that needs none has no such result.
  if (static_cast<size_t>(frame->results.count) == call.results.size())
    return launchOnGpu(*frame, call, nullptr, 0);
  const xla::Buffer &workspace = *frame->results.items[call.results.size()];
  return launchOnGpu(*frame, call, workspace.data,
                     workspace.rank == 1 ? workspace.shape[0] : 0);
}
