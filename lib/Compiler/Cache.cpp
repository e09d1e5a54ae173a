//===- Cache.cpp ----------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The disk cache of compiled code.
//
//===----------------------------------------------------------------------===//

#include "Cache.h"

#include "BuildId.h"
#include "act/Artifact/PendingFile.h"
#include "act/Compiler/Jit.h"
#include "mlir/Support/LLVM.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/xxhash.h"

#include <atomic>
#include <sys/resource.h>
#include <utime.h>

using namespace mlir;
using namespace mlir::act;
namespace fs = llvm::sys::fs;

static constexpr uint64_t kDefaultMaxBytes = 256 << 20;

/// Marks the files that eviction may remove, whatever else is in the folder.
static constexpr StringLiteral kSuffix = ".actcache";

static constexpr size_t kHashBytes = 16;

/// Listing a large folder takes longer than compiling. So it is listed about
/// once for each 64th of the bound that is written, and an eighth is kept free
/// for what arrives in between.
static constexpr uint64_t kListingsPerBound = 64;
static constexpr uint64_t kFreeFraction = 8;

static std::atomic<uint64_t> numHits = 0;
static std::atomic<uint64_t> numMisses = 0;

CacheStatistics act::getCacheStatistics() { return {numHits, numMisses}; }

static std::string hash(ArrayRef<StringRef> parts) {
  llvm::BLAKE3 hasher;
  for (StringRef part : parts) {
    hasher.update(std::to_string(part.size()) + ":");
    hasher.update(part);
  }
  return llvm::toHex(hasher.final<kHashBytes>(), /*LowerCase=*/true);
}

/// Reads a number of bytes, such as "4096" or "2G".
static std::optional<uint64_t> parseSize(StringRef text) {
  size_t unit = StringRef("KMG").find_insensitive(text.back());
  uint64_t count = 0;
  if (text.drop_back(unit != StringRef::npos).getAsInteger(10, count))
    return std::nullopt;
  return llvm::SaturatingMultiply(
      count, unit == StringRef::npos ? 1 : uint64_t{1} << (10 * (unit + 1)));
}

actrt::Result<Cache> Cache::open() {
  StringRef size = std::getenv("ACT_CACHE_SIZE");
  std::optional<uint64_t> maxBytes =
      size.empty() ? kDefaultMaxBytes : parseSize(size);
  if (!maxBytes)
    return actrt::Error{
        "ACT_CACHE_SIZE is '" + size.str() +
        "'; expected a number of bytes, with K, M or G if wanted"};

  SmallString<128> folder(StringRef(std::getenv("ACT_CACHE_DIR")));
  if (folder.empty() && llvm::sys::path::cache_directory(folder))
    llvm::sys::path::append(folder, "act-mlir");
  Cache cache;
  if (!folder.empty() && !fs::make_absolute(folder) && !getBuildId().empty()) {
    cache.folder = folder.str();
    cache.maxBytes = *maxBytes;
  }
  return cache;
}

static std::optional<std::string> readEntry(const std::string &path,
                                            StringRef name) {
  // A volatile file is not mapped, so truncating it cannot fault this process.
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                          /*RequiresNullTerminator=*/true,
                                          /*IsVolatile=*/true);
  if (!file)
    return std::nullopt;
  auto [checksum, contents] = (*file)->getBuffer().split('\n');
  if (checksum != hash({name, contents}))
    return std::nullopt;
  // Eviction goes by this time.
  utime(path.c_str(), nullptr);
  return contents.str();
}

static void writeEntry(const std::string &path, StringRef name,
                       StringRef contents) {
  std::string entry = (hash({name, contents}) + "\n" + contents).str();
  // A write beyond this limit would end the host's process with a signal.
  if (rlimit limit = {};
      getrlimit(RLIMIT_FSIZE, &limit) == 0 && entry.size() > limit.rlim_cur)
    return;
  // Entries are machine code, which no one else should be able to replace.
  if (fs::create_directories(llvm::sys::path::parent_path(path),
                             /*IgnoreExisting=*/true, fs::owner_all))
    return;
  // LLVM's temporary files would install signal handlers, or misread a '%'.
  auto file = actrt::PendingFile::create(path, kSuffix);
  if (!file.ok())
    return;
  (void)fs::setPermissions(file->getDescriptor(),
                           fs::all_read | fs::owner_write);
  llvm::raw_fd_ostream stream(file->getDescriptor(), /*shouldClose=*/false,
                              /*unbuffered=*/true);
  stream << entry;
  if (!stream.has_error() && file->close().ok())
    (void)file->commit();
  // A stream that still holds an error aborts.
  stream.clear_error();
}

/// Removes the entries that were used least recently.
void Cache::evict() const {
  std::vector<std::tuple<llvm::sys::TimePoint<>, uint64_t, std::string>>
      entries;
  uint64_t total = 0;
  std::error_code error;
  for (fs::directory_iterator file(folder, error), end; !error && file != end;
       file.increment(error)) {
    if (!StringRef(file->path()).ends_with(kSuffix))
      continue;
    if (llvm::ErrorOr<fs::basic_file_status> status = file->status()) {
      entries.emplace_back(status->getLastModificationTime(), status->getSize(),
                           file->path());
      total += status->getSize();
    }
  }
  llvm::sort(entries);
  for (const auto &[time, bytes, path] : entries) {
    if (total <= maxBytes - maxBytes / kFreeFraction)
      return;
    (void)fs::remove(path);
    total -= bytes;
  }
}

actrt::Result<std::string>
Cache::getOrCreate(ArrayRef<StringRef> key,
                   function_ref<actrt::Result<std::string>()> create) const {
  std::string name = hash({getBuildId(), hash(key)});
  std::string path = (folder + "/" + name + kSuffix).str();
  if (maxBytes != 0) {
    if (std::optional<std::string> contents = readEntry(path, name)) {
      ++numHits;
      return std::move(*contents);
    }
  }

  ++numMisses;
  actrt::Result<std::string> contents = create();
  if (maxBytes == 0 || !contents.ok())
    return contents;
  writeEntry(path, name, *contents);
  // The name serves as a random number, so processes need share no count.
  if (llvm::xxh3_64bits(name) % (maxBytes / kListingsPerBound + 1) <=
      contents->size())
    evict();
  return contents;
}
