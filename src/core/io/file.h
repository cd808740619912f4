// Parts of a source that lie in a file.
#ifndef CK_CORE_IO_FILE_H
#define CK_CORE_IO_FILE_H

#include "core/base/status.h"
#include "core/data/source.h"
#include "core/io/disk.h"
#include "core/io/file_header.h"
#include "core/io/reader.h"

typedef struct {
  ck_reader reader;
  const char *path;
  const char *label; // what messages call it
  ck_layout layout;  // whose offset is that of the part's first row
  const int32_t
      *stored_columns; // by column only: NULL, or the stored column for each of the source's
  double missing;      // the value that stands for NA, or NaN
  bool is_mapped;      // by others, so that its time of change says nothing
  ck_stamp stamp;
} ck_file;

// Sets `reader` and the stamp's time, given the rest. A read fails if the file has changed since.
void ck_file_start(ck_file *file);

// As ck_parse_header, for a path.
ck_status ck_file_layout(const char *path, const char *extension, ck_layout *layout, int64_t *bytes,
                         ck_error *error);

#endif
