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
  ck_layout layout;  // its offset is that of the part's first row
  // NULL, or the stored column for each of the source's. They are read fastest if they ascend.
  const int32_t *stored_columns;
  double missing; // the value that stands for NA, or NaN if none does
  bool is_mapped; // by another package, so its modification time says nothing
  ck_stamp stamp;
} ck_file;

// Sets `reader` and the stamp's time, once the other members are filled in. Later reads fail if the
// file has changed since.
void ck_file_start(ck_file *file);

// As ck_parse_header, for a path.
ck_status ck_file_layout(const char *path, const char *extension, ck_layout *layout, int64_t *bytes,
                         ck_error *error);

#endif
