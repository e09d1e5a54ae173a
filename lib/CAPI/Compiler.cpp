//===- Compiler.cpp -------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The C interface to the compiler.
//
//===----------------------------------------------------------------------===//

#include "act-c/Compiler.h"

#include "Handles.h"
#include "act/Compiler/Jit.h"

#include <cstring>

using namespace actrt;
using namespace actrt::capi;
namespace act = mlir::act;

static act::CompileRequest unwrap(const ActSource &source) {
  act::CompileRequest request;
  request.source.assign(source.data, source.size);
  if (source.name)
    request.name = source.name;
  if (source.entry)
    request.entry = source.entry;
  if (source.options)
    request.options = source.options;
  return request;
}

static ActBuffer *wrap(const std::string &text) {
  auto *copy = new char[text.size() + 1];
  std::memcpy(copy, text.c_str(), text.size() + 1);
  return new ActBuffer{nullptr,
                       Allocation(copy, [copy](void *) { delete[] copy; }),
                       text.size()};
}

ActError *actCompile(const ActSource *source, const ActDevice *device,
                     ActProgram **program) {
  Result<Program> compiled =
      device->cuda ? act::jitForCuda(unwrap(*source), *device->cuda)
                   : act::jitForCpu(unwrap(*source), *device->device);
  if (!compiled.ok())
    return wrap(ActErrorKindProgram, compiled.error());
  *program = new ActProgram(*device, std::move(*compiled));
  return nullptr;
}

ActError *actCompileToArtifact(const ActSource *source, ActBuffer **artifact) {
  Result<Artifact> compiled = act::compileToArtifact(unwrap(*source));
  if (!compiled.ok())
    return wrap(ActErrorKindProgram, compiled.error());
  *artifact = wrap(serialize(*compiled));
  return nullptr;
}

ActError *actCompileToPtx(const ActSource *source, ActBuffer **ptx) {
  Result<Artifact> compiled = act::compileToArtifact(unwrap(*source));
  if (!compiled.ok())
    return wrap(ActErrorKindProgram, compiled.error());
  *ptx = wrap(compiled->ptx);
  return nullptr;
}

ActError *actGenerateVjp(const ActSource *source, const int64_t *wrt,
                         size_t numWrt, ActBuffer **module) {
  Result<std::string> text =
      act::generateVjp(unwrap(*source), {wrt, wrt + numWrt});
  if (!text.ok())
    return wrap(ActErrorKindProgram, text.error());
  *module = wrap(*text);
  return nullptr;
}

ActError *actFindSharing(const ActSource *source, ActBuffer **table) {
  Result<std::vector<act::Sharing>> found = act::findSharing(unwrap(*source));
  if (!found.ok())
    return wrap(ActErrorKindProgram, found.error());
  std::string bytes;
  for (act::Sharing sharing : *found)
    bytes.push_back(
        static_cast<char>((sharing.isCopy ? ActSharingIsCopy : 0) |
                          (sharing.mayOverwrite ? ActSharingMayOverwrite : 0) |
                          (sharing.isUnread ? ActSharingIsUnread : 0)));
  *table = wrap(bytes);
  return nullptr;
}

ActError *actCountKernels(const ActSource *source, size_t *count) {
  Result<size_t> found = act::countKernels(unwrap(*source));
  if (!found.ok())
    return wrap(ActErrorKindProgram, found.error());
  *count = *found;
  return nullptr;
}

void actWaitForBackgroundWork() { act::waitForBackgroundWork(); }

void actStopBackgroundWork() { act::stopBackgroundWork(); }

ActCacheStatistics actGetCacheStatistics() {
  act::CacheStatistics statistics = act::getCacheStatistics();
  return {statistics.hits, statistics.misses};
}
