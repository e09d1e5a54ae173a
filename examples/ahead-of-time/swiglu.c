//===- swiglu.c -----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Calls the kernel of kernels.mlir on a stream, checks it and times it.
//
//===----------------------------------------------------------------------===//

#include "Timing.h"
#include "kernels.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/// The upper half of a float.
typedef uint16_t Bf16;

typedef struct Problem {
  kernels_module module;
  cudaStream_t stream;
  int64_t shape[2];
  size_t count;
  /// Each is `numCopies` matrices of `count` elements on the GPU.
  Bf16 *gate, *up, *y;
  int numCopies;
} Problem;

static void fail(const char *message) {
  fprintf(stderr, "%s\n", message);
  exit(1);
}

static void check(ActError *error) {
  if (error)
    fail(actErrorGetMessage(error));
}

static void launch(void *context) {
  Problem *p = context;
  for (size_t i = 0; i < p->numCopies * p->count; i += p->count)
    check(kernels_launch_swiglu(&p->module, p->gate + i, p->shape, p->up + i,
                                p->shape, p->y + i, p->shape,
                                /*workspace=*/NULL, 0, p->stream));
}

static double widen(Bf16 value) {
  uint32_t bits = (uint32_t)value << 16;
  float wide;
  memcpy(&wide, &bits, sizeof(wide));
  return wide;
}

/// Returns memory for the host and the GPU, as large as one of the operands.
static Bf16 *allocate(const Problem *p, Bf16 **onGpu) {
  size_t bytes = p->numCopies * p->count * sizeof(Bf16);
  checkCuda(cudaMalloc((void **)onGpu, bytes));
  Bf16 *onHost = malloc(bytes);
  if (!onHost)
    fail("out of memory");
  return onHost;
}

/// Fills both sides with values of either sign, between 1/32 and 8.
static void fill(Bf16 *onHost, Bf16 *onGpu, size_t count, cudaStream_t stream) {
  const Bf16 signAndLowBits = 0x83ff, oneIn32 = 0x3d00;
  for (size_t i = 0; i < count; ++i)
    onHost[i] = (rand() & signAndLowBits) + oneIn32;
  checkCuda(cudaMemcpyAsync(onGpu, onHost, count * sizeof(Bf16),
                            cudaMemcpyHostToDevice, stream));
}

static void checkResults(const Bf16 *gate, const Bf16 *up, const Bf16 *y,
                         size_t count) {
  double largest = 0;
  for (size_t i = 0; i < count; ++i) {
    double exact = widen(gate[i]) / (1 + exp(-widen(gate[i]))) * widen(up[i]);
    // A bf16 has 7 bits after the point.
    double error = fabs(widen(y[i]) - exact) / ldexp(1, ilogb(exact) - 7);
    if (!(error <= 1))
      fail("a result is off by more than one ULP");
    largest = fmax(largest, error);
  }
  printf("largest error %.3f ULP\n", largest);
}

int main(int argc, char **argv) {
  Problem p = {.shape = {8192, 14336}};
  for (int i = 1; i < argc && i <= 2; ++i)
    p.shape[i - 1] = atoi(argv[i]);
  if (argc == 2 || argc > 3 || p.shape[0] <= 0 || p.shape[1] <= 0)
    fail("usage: swiglu [ROWS COLUMNS]");
  p.count = p.shape[0] * p.shape[1];

  ActDevice *gpu;
  check(actDeviceOpenCuda(0, &gpu));
  check(kernels_load(gpu, &p.module));
  checkCuda(cudaStreamCreateWithFlags(&p.stream, cudaStreamNonBlocking));

  size_t bytesPerCall = 3 * p.count * sizeof(Bf16);
  p.numCopies = getNumCopies(bytesPerCall);
  size_t total = p.numCopies * p.count;
  Bf16 *gate = allocate(&p, &p.gate), *up = allocate(&p, &p.up),
       *y = allocate(&p, &p.y);
  fill(gate, p.gate, total, p.stream);
  fill(up, p.up, total, p.stream);

  launch(&p);
  checkCuda(cudaMemcpyAsync(y, p.y, total * sizeof(Bf16),
                            cudaMemcpyDeviceToHost, p.stream));
  checkCuda(cudaStreamSynchronize(p.stream));
  checkResults(gate, up, y, total);

  double seconds = timeOnGpu(launch, &p, p.stream) / p.numCopies;
  printf("time %.2f us, %.0f GB/s\n", seconds * 1e6,
         bytesPerCall / seconds * 1e-9);

  actProgramDestroy(p.module.program);
  actDeviceDestroy(gpu);
  return 0;
}
