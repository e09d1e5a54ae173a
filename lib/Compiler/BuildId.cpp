//===- BuildId.cpp --------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Finds the build ID among the notes of the loaded binary.
//
//===----------------------------------------------------------------------===//

#include "BuildId.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <link.h>

using llvm::StringRef;

/// The linker defines this in each executable and shared library.
extern "C" [[gnu::visibility("hidden")]] const ElfW(Ehdr)
    __ehdr_start; // NOLINT(readability-identifier-naming)

static StringRef findBuildId(StringRef notes, uint64_t alignment) {
  while (notes.size() >= sizeof(ElfW(Nhdr))) {
    const auto *note = reinterpret_cast<const ElfW(Nhdr) *>(notes.data());
    uint64_t value = llvm::alignTo(sizeof(*note) + note->n_namesz, alignment);
    if (note->n_type == NT_GNU_BUILD_ID &&
        notes.substr(sizeof(*note)).starts_with(ELF_NOTE_GNU))
      return notes.substr(value, note->n_descsz);
    notes = notes.substr(llvm::alignTo(value + note->n_descsz, alignment));
  }
  return {};
}

StringRef mlir::act::getBuildId() {
  using Segment = ElfW(Phdr);
  const auto *header = reinterpret_cast<const char *>(&__ehdr_start);
  llvm::ArrayRef segments(
      reinterpret_cast<const Segment *>(header + __ehdr_start.e_phoff),
      __ehdr_start.e_phnum);
  // The first segment that is loaded starts with the header.
  const Segment *first = llvm::find_if(segments, [](const Segment &segment) {
    return segment.p_type == PT_LOAD;
  });
  for (const Segment &segment : segments) {
    if (segment.p_type != PT_NOTE)
      continue;
    StringRef notes(header + (segment.p_vaddr - first->p_vaddr),
                    segment.p_memsz);
    if (StringRef id = findBuildId(notes, segment.p_align); !id.empty())
      return id;
  }
  return {};
}
