//===- Timing.c -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Replays calls as a CUDA graph, which leaves out the host's cost of launching.
//
//===----------------------------------------------------------------------===//

#include "Timing.h"

#include <stdio.h>
#include <stdlib.h>

enum { NumWarmUps = 3, NumReplays = 25, MaxPasses = 1000 };

/// Long enough to hide the start of a graph.
static const double batchSeconds = 4e-3;

void checkCuda(cudaError_t error) {
  if (error == cudaSuccess)
    return;
  fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(error));
  exit(1);
}

int getNumCopies(size_t bytesPerCall) {
  // Operands this small are in the cache in real use too.
  if (bytesPerCall <= 4 << 20)
    return 1;
  int cacheBytes;
  checkCuda(cudaDeviceGetAttribute(&cacheBytes, cudaDevAttrL2CacheSize, 0));
  return (int)((4 * (size_t)cacheBytes + bytesPerCall - 1) / bytesPerCall);
}

static int compare(const void *left, const void *right) {
  float a = *(const float *)left, b = *(const float *)right;
  return (a > b) - (a < b);
}

/// Returns the median seconds of one pass, in a graph of `numPasses`.
static double timeGraph(void (*enqueue)(void *), void *context,
                        cudaStream_t stream, int numPasses) {
  cudaGraph_t graph;
  cudaGraphExec_t batch;
  checkCuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (int i = 0; i < numPasses; ++i)
    enqueue(context);
  checkCuda(cudaStreamEndCapture(stream, &graph));
  checkCuda(cudaGraphInstantiateWithFlags(&batch, graph, 0));

  cudaEvent_t events[NumReplays + 1];
  for (int i = 0; i <= NumReplays; ++i)
    checkCuda(cudaEventCreate(&events[i]));
  for (int i = 1 - NumWarmUps; i <= NumReplays; ++i) {
    checkCuda(cudaGraphLaunch(batch, stream));
    if (i >= 0)
      checkCuda(cudaEventRecord(events[i], stream));
  }
  checkCuda(cudaStreamSynchronize(stream));

  float milliseconds[NumReplays];
  for (int i = 0; i < NumReplays; ++i)
    checkCuda(cudaEventElapsedTime(&milliseconds[i], events[i], events[i + 1]));
  for (int i = 0; i <= NumReplays; ++i)
    checkCuda(cudaEventDestroy(events[i]));
  checkCuda(cudaGraphExecDestroy(batch));
  checkCuda(cudaGraphDestroy(graph));

  qsort(milliseconds, NumReplays, sizeof(float), compare);
  return milliseconds[NumReplays / 2] * 1e-3 / numPasses;
}

double timeOnGpu(void (*enqueue)(void *), void *context, cudaStream_t stream) {
  double fitting = batchSeconds / timeGraph(enqueue, context, stream, 1);
  int numPasses = fitting > MaxPasses ? MaxPasses : fitting < 1 ? 1 : fitting;
  return timeGraph(enqueue, context, stream, numPasses);
}
