// Writes values to a matrix on the host, for every kind of part.
#include "core/io/reader.h"

#include "core/base/base.h"
#include "core/base/host.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/math/dtype.h"

void ck_store_cells(const double *values, int64_t count, void *to, ck_dtype type, int64_t step) {
  if (type == CK_DTYPE_DOUBLE) {
    for (int64_t i = 0; i < count; i++)
      ((double *)to)[i * step] = values[i];
  } else if (type == CK_DTYPE_SINGLE) {
    for (int64_t i = 0; i < count; i++)
      ((float *)to)[i * step] = (float)values[i];
  } else {
    for (int64_t i = 0; i < count; i++)
      ((ck_half *)to)[i * step] = ck_to_half(values[i]);
  }
}

void ck_read_columns(const ck_source *source, int32_t threads, ck_matrix host) {
  enum { ROWS = 128 };
  threads = ck_threads_for(threads, (double)source->rows * source->columns);
  CK_PARALLEL_FOR(threads)
  for (int64_t first = 0; first < source->rows; first += ROWS) {
    const int64_t rows = ck_min(ROWS, source->rows - first);
    double cells[ROWS];
    for (int32_t j = 0; j < source->columns; j++) {
      ck_source_read(source, first, rows, j, 1, cells, 1, 0);
      ck_store_cells(cells, rows, ck_cell_address(&host, first, j), host.type, host.columns);
    }
  }
}
