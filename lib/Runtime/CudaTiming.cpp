//===- CudaTiming.cpp -----------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Times work on a GPU by replaying it as a CUDA graph, which leaves the host's
// cost of launching out of the figure.
//
//===----------------------------------------------------------------------===//

#include "CudaDriver.h"

using namespace actrt;
using namespace actrt::cuda;

/// Enough to upload the graph, load its kernels and raise the clocks.
static constexpr int kWarmUpReplays = 3;

static Result<OwnedHandle>
capture(const Driver &driver, Stream stream,
        const std::function<Status(Stream)> &enqueue) {
  if (Code code = driver.cuStreamBeginCapture(stream, kCaptureModeThreadLocal))
    return driver.makeError(code, "start capturing a graph");
  // The capture must end even if `enqueue` fails.
  Status enqueued = enqueue(stream);
  Handle handle = nullptr;
  Code ended = driver.cuStreamEndCapture(stream, &handle);
  OwnedHandle graph(handle, driver.cuGraphDestroy);
  if (!enqueued.ok())
    return enqueued.error();
  if (ended != kSuccess)
    return driver.makeError(ended, "capture a graph");

  if (Code code = driver.cuGraphInstantiateWithFlags(&handle, graph.get(), 0))
    return driver.makeError(code, "instantiate a graph");
  return OwnedHandle(handle, driver.cuGraphExecDestroy);
}

Result<std::vector<double>>
cuda::timeGraph(const Driver &driver,
                const std::function<Status(Stream)> &enqueue, int replays) {
  // The new stream does not wait for the default one, which may hold the work
  // that produces the inputs.
  if (Code code = driver.cuStreamSynchronize(nullptr))
    return driver.makeError(code, "finish earlier work on the GPU");
  Handle handle = nullptr;
  if (Code code = driver.cuStreamCreate(&handle, kStreamNonBlocking))
    return driver.makeError(code, "create a stream");
  OwnedHandle stream(handle, driver.cuStreamDestroy);

  Result<OwnedHandle> graph = capture(driver, stream.get(), enqueue);
  if (!graph.ok())
    return graph.error();

  std::vector<OwnedHandle> events;
  for (int i = 0; i <= replays; ++i) {
    if (Code code = driver.cuEventCreate(&handle, 0))
      return driver.makeError(code, "create an event");
    events.emplace_back(handle, driver.cuEventDestroy);
  }

  // Everything is queued before anything is awaited, so that the GPU is not
  // waiting for the host between two events.
  for (int i = 1 - kWarmUpReplays; i <= replays; ++i) {
    if (Code code = driver.cuGraphLaunch(graph->get(), stream.get()))
      return driver.makeError(code, "launch a graph");
    if (i < 0)
      continue;
    if (Code code = driver.cuEventRecord(events[i].get(), stream.get()))
      return driver.makeError(code, "record an event");
  }
  if (Code code = driver.cuStreamSynchronize(stream.get()))
    return driver.makeError(code, "run a graph");

  std::vector<double> seconds;
  for (int i = 0; i < replays; ++i) {
    float milliseconds = 0;
    if (Code code = driver.cuEventElapsedTime(&milliseconds, events[i].get(),
                                              events[i + 1].get()))
      return driver.makeError(code, "read an event's time");
    seconds.push_back(milliseconds * 1e-3);
  }
  return seconds;
}
