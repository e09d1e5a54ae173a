//===- FailingDisk.c ------------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Preloaded, this stops a write to a file in the folder FAILING_DISK half way.
// It then raises the signal FAILING_DISK_SIGNAL, or without one says that the
// disk is full. With FAILING_DISK_NEEDS_NAMES set, every new file needs a name,
// as on NFS.
//
//===----------------------------------------------------------------------===//

#define _GNU_SOURCE

#include <errno.h>
#include <limits.h>
#include <linux/fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int isOnFailingDisk(int descriptor) {
  const char *folder = getenv("FAILING_DISK");
  char link[64], path[PATH_MAX] = "";
  snprintf(link, sizeof(link), "/proc/self/fd/%d", descriptor);
  return folder && readlink(link, path, sizeof(path) - 1) > 0 &&
         strncmp(path, folder, strlen(folder)) == 0;
}

ssize_t write(int descriptor, const void *data, size_t size) {
  if (!isOnFailingDisk(descriptor))
    return syscall(SYS_write, descriptor, data, size);
  syscall(SYS_write, descriptor, data, size / 2);
  const char *number = getenv("FAILING_DISK_SIGNAL");
  if (number)
    raise(atoi(number));
  errno = ENOSPC;
  return -1;
}

int open(const char *path, int flags, ...) {
  int isUnnamed = (flags & O_TMPFILE) == O_TMPFILE;
  if (isUnnamed && getenv("FAILING_DISK_NEEDS_NAMES")) {
    errno = EOPNOTSUPP;
    return -1;
  }
  va_list rest;
  va_start(rest, flags);
  int mode = isUnnamed || (flags & O_CREAT) ? va_arg(rest, int) : 0;
  va_end(rest);
  return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

int open64(const char *path, int flags, ...) __attribute__((alias("open")));
