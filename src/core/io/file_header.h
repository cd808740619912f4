// Works out where the cells of a file for matrix_file() lie, from its first bytes.
#ifndef CK_CORE_IO_FILE_HEADER_H
#define CK_CORE_IO_FILE_HEADER_H

#include "core/base/status.h"

// No header is longer.
enum { CK_HEADER_BYTES = 12 + 65535 };

// Where a file's cells lie. A line is a row, or with `by_column` a column, and its cells are
// contiguous. `size`, `prefix`, `offset` and `step` are in bytes.
typedef struct {
  char kind;      // as in NumPy: 'f', 'i', 'u' or 'b'
  int32_t size;   // of a cell
  int32_t prefix; // 4 if each row is preceded by its length, or else 0
  int64_t offset; // of the first cell
  int64_t step;   // from one line to the next
  bool big_endian;
  bool by_column;
  int64_t rows;
  int64_t columns;
} ck_layout;

// `head` holds the first `length` bytes of a file of `bytes` bytes. On success every cell lies
// inside the file. An error's message continues a sentence that starts with the file's name.
ck_status ck_parse_header(const unsigned char *head, int64_t length, int64_t bytes,
                          const char *extension, ck_layout *layout, ck_error *error);

// Reads an unsigned little-endian number of at most four bytes.
static inline int64_t ck_little_endian(const unsigned char *bytes, int32_t count) {
  int64_t value = 0;
  while (count-- > 0)
    value = value * 256 + bytes[count];
  return value;
}

#endif
