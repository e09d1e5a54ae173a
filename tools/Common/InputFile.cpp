//===- InputFile.cpp ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Reads no more of a file than its reader asks for.
//
//===----------------------------------------------------------------------===//

#include "Common/InputFile.h"

using namespace mlir::act::tool;
using llvm::StringRef;
namespace fs = llvm::sys::fs;

InputFile::~InputFile() {
  if (file != fs::kInvalidFile && file != fs::getStdinHandle())
    (void)fs::closeFile(file);
}

Status InputFile::open(StringRef path) {
  llvm::Expected<fs::file_t> opened =
      path == "-" ? fs::getStdinHandle() : fs::openNativeFileForRead(path);
  if (!opened)
    return makeError(llvm::toString(opened.takeError()));
  file = *opened;
  fs::file_status status;
  if (!fs::status(file, status) && fs::is_regular_file(status))
    fileSize = status.getSize();
  return {};
}

Result<StringRef> InputFile::readFirst(uint64_t count) {
  constexpr uint64_t kFirstCapacity = 1 << 16;
  while (numRead < count && !isAtEnd) {
    if (numRead == capacity) {
      // Memory follows the bytes that arrive, whatever `count` claims. One more
      // than a file's size lets a read meet its end.
      capacity = std::min(count, std::max({kFirstCapacity, 2 * capacity,
                                           fileSize.value_or(0) + 1}));
      // A MemoryBuffer or a vector would abort where realloc returns null.
      void *grown = std::realloc(data.get(), capacity + 1);
      if (!grown)
        return makeError("out of host memory for " + countOf(capacity, "byte"));
      (void)data.release();
      data.reset(static_cast<char *>(grown));
    }
    llvm::Expected<size_t> received = fs::readNativeFile(
        file, {data.get() + numRead, static_cast<size_t>(capacity - numRead)});
    if (!received)
      return makeError(llvm::toString(received.takeError()));
    isAtEnd = *received == 0;
    numRead += *received;
    data.get()[numRead] = '\0';
  }
  return StringRef(data.get(), std::min(numRead, count));
}

Result<StringRef> InputFile::readAll(uint64_t limit) {
  if (fileSize.value_or(0) <= limit) {
    Result<StringRef> bytes = readFirst(limit + 1);
    if (!bytes.ok() || bytes->size() <= limit)
      return bytes;
  }
  return makeError("it is larger than the limit of " +
                   llvm::Twine(limit >> 20) + " MiB");
}
