// Reads files by position. Nothing is mapped: a mapping counts against a limit on the address
// space, and raises a signal if its file shrinks.
#ifndef CK_CORE_IO_DISK_H
#define CK_CORE_IO_DISK_H

#include "core/base/base.h"

// A file's size and modification time, by which a change to it is noticed.
typedef struct {
  int64_t bytes;
  double modified;
} ck_stamp;

// Results are 0, one of these, or the system's error number.
enum { CK_DISK_ENDED = -1, CK_DISK_IRREGULAR = -2 };

const char *ck_disk_reason(int result);

// Nothing is left open on failure.
int ck_disk_open(const char *path, int *handle, ck_stamp *stamp);
int ck_disk_stamp(int handle, ck_stamp *stamp);
void ck_disk_close(int handle);

// Threads may share the handle.
int ck_disk_read(int handle, int64_t offset, int64_t bytes, unsigned char *to);

#endif
