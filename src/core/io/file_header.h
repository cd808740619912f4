// Works out where the cells of a .npy, .fvecs, .bvecs or .ivecs file lie, from its first bytes.
#ifndef CK_CORE_IO_FILE_HEADER_H
#define CK_CORE_IO_FILE_HEADER_H

#include "core/base/status.h"

// No header is longer.
enum { CK_HEADER_BYTES = 12 + 65535 };

// A line is a row, or with `by_column` a column. Its cells follow one another.
typedef struct {
  char kind;      // as in NumPy: 'f', 'i', 'u' or 'b'
  int32_t size;   // of a cell, in bytes like the next three
  int32_t prefix; // 4 if each row comes after its length, or else 0
  int64_t offset; // of the first cell
  int64_t step;   // from one line to the next
  bool big_endian;
  bool by_column;
  int64_t rows;
  int64_t columns;
} ck_layout;

// `head` has the first `length` of the file's `bytes`. On success every cell lies inside the file.
// A message continues a sentence that starts with the file's name.
ck_status ck_parse_header(const unsigned char *head, int64_t length, int64_t bytes,
                          const char *extension, ck_layout *layout, ck_error *error);

// An unsigned number of at most four bytes, with the lowest first.
static inline int64_t ck_little_endian(const unsigned char *bytes, int32_t count) {
  int64_t value = 0;
  while (count-- > 0)
    value = value * 256 + bytes[count];
  return value;
}

#endif
