//===- FakeXla.c ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Calls a handler as XLA does on a GPU. It is built with jaxlib's own header.
//
//===----------------------------------------------------------------------===//

#include "xla/ffi/api/c_api.h"

#include <stdlib.h>
#include <string.h>

void *fakeStream;
int fakeOrdinal;
size_t fakeBytesAllocated, fakeBytesFreed;

static XLA_FFI_Error *createError(XLA_FFI_Error_Create_Args *request) {
  return (XLA_FFI_Error *)strdup(request->message);
}

static XLA_FFI_Error *getStream(XLA_FFI_Stream_Get_Args *request) {
  request->stream = fakeStream;
  return NULL;
}

static XLA_FFI_Error *getOrdinal(XLA_FFI_DeviceOrdinal_Get_Args *request) {
  request->device_ordinal = fakeOrdinal;
  return NULL;
}

static XLA_FFI_Error *allocate(XLA_FFI_DeviceMemory_Allocate_Args *request) {
  request->data = aligned_alloc(request->alignment, request->size);
  fakeBytesAllocated += request->size;
  return NULL;
}

static XLA_FFI_Error *release(XLA_FFI_DeviceMemory_Free_Args *request) {
  free(request->data);
  fakeBytesFreed += request->size;
  return NULL;
}

int mayBeCaptured(XLA_FFI_Handler *handler) {
  XLA_FFI_Metadata metadata = {0};
  XLA_FFI_Metadata_Extension extension = {
      .extension_base.type = XLA_FFI_Extension_Metadata, .metadata = &metadata};
  XLA_FFI_CallFrame frame = {.extension_start = &extension.extension_base};
  handler(&frame);
  return metadata.traits & XLA_FFI_HANDLER_TRAITS_COMMAND_BUFFER_COMPATIBLE;
}

#define TEXT(text) (&(XLA_FFI_ByteSpan){text, strlen(text)})

/// Runs `modulate_vjp`, and returns an error's message or null. With `bytes`,
/// a workspace follows the results.
const char *run(XLA_FFI_Handler *handler, const char *source, int64_t rows,
                int64_t width, int64_t bytes) {
  int64_t whole[] = {rows, width}, row[] = {1, width};
  int64_t *shapes[] = {whole, whole, row, whole, row, &bytes};
  enum { NumArguments = 3, Workspace = 5, NumBuffers };
  XLA_FFI_Buffer buffers[NumBuffers];
  void *pointers[NumBuffers];
  for (int i = 0; i < NumBuffers; ++i) {
    buffers[i] = (XLA_FFI_Buffer){
        .dtype = i == Workspace ? XLA_FFI_DataType_U8 : XLA_FFI_DataType_F32,
        .data = malloc(i == Workspace ? bytes : 4 * rows * width),
        .rank = i == Workspace ? 1 : 2,
        .dims = shapes[i]};
    pointers[i] = &buffers[i];
  }

  XLA_FFI_Api api = {.XLA_FFI_Error_Create = createError,
                     .XLA_FFI_Stream_Get = getStream,
                     .XLA_FFI_DeviceOrdinal_Get = getOrdinal,
                     .XLA_FFI_DeviceMemory_Allocate = allocate,
                     .XLA_FFI_DeviceMemory_Free = release};
  XLA_FFI_AttrType kinds[] = {XLA_FFI_AttrType_STRING, XLA_FFI_AttrType_STRING,
                              XLA_FFI_AttrType_STRING};
  XLA_FFI_ByteSpan *names[] = {TEXT("entry"), TEXT("options"), TEXT("source")};
  void *values[] = {TEXT("modulate_vjp"), TEXT(""),

                    TEXT(source)};
  XLA_FFI_CallFrame frame = {
      .api = &api,
      .stage = XLA_FFI_ExecutionStage_EXECUTE,
      .args = {.size = NumArguments, .args = pointers},
      .rets = {.size = 2 + (bytes > 0), .rets = pointers + NumArguments},
      .attrs = {.size = 3, .types = kinds, .names = names, .attrs = values}};
  const char *message = (const char *)handler(&frame);
  for (int i = 0; i < NumBuffers; ++i)
    free(buffers[i].data);
  return message;
}
