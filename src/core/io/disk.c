// The system's calls for reading a file, on POSIX and on Windows.
#include "core/io/disk.h"

#include "core/base/base.h"

#define _FILE_OFFSET_BITS 64 // NOLINT: the C library reads this name

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef _WIN32
#include <io.h>
#include <windows.h>

#define OPEN_FLAGS (O_RDONLY | O_BINARY | O_NOINHERIT)

static int64_t read_at(int handle, unsigned char *to, int64_t bytes, int64_t offset) {
  OVERLAPPED place = {.Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32)};
  DWORD count = 0;
  if (ReadFile((HANDLE)_get_osfhandle(handle), to, (DWORD)bytes, &count, &place))
    return count;
  const bool ended = GetLastError() == ERROR_HANDLE_EOF;
  errno = EIO;
  return ended ? 0 : -1;
}
#else
// Opening a named pipe would otherwise wait for a writer.
#define OPEN_FLAGS (O_RDONLY | O_CLOEXEC | O_NONBLOCK)

static int64_t read_at(int handle, unsigned char *to, int64_t bytes, int64_t offset) {
  return pread(handle, to, (size_t)bytes, (off_t)offset);
}
#endif

const char *ck_disk_reason(int result) {
  if (result == CK_DISK_ENDED)
    return "It has become shorter";
  return result == CK_DISK_IRREGULAR ? "It is not a regular file" : strerror(result);
}

int ck_disk_stamp(int handle, ck_stamp *stamp) {
  struct stat facts;
  if (fstat(handle, &facts) != 0)
    return errno;
  *stamp = (ck_stamp){facts.st_size, (double)facts.st_mtime};
#ifdef __linux__
  stamp->modified += 1e-9 * (double)facts.st_mtim.tv_nsec;
#elif defined(__APPLE__)
  stamp->modified += 1e-9 * (double)facts.st_mtimespec.tv_nsec;
#endif
  return S_ISREG(facts.st_mode) ? 0 : CK_DISK_IRREGULAR;
}

int ck_disk_open(const char *path, int *handle, ck_stamp *stamp) {
  *handle = open(path, OPEN_FLAGS);
  if (*handle < 0)
    return errno;
  const int result = ck_disk_stamp(*handle, stamp);
  if (result != 0)
    ck_disk_close(*handle);
  return result;
}

void ck_disk_close(int handle) {
  (void)close(handle);
}

int ck_disk_read(int handle, int64_t offset, int64_t bytes, unsigned char *to) {
  for (int64_t done = 0; done < bytes;) {
    const int64_t count = read_at(handle, to + done, bytes - done, offset + done);
    if (count == 0)
      return CK_DISK_ENDED;
    if (count < 0 && errno != EINTR)
      return errno;
    done += ck_max(count, 0);
  }
  return 0;
}
