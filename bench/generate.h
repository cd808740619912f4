// The workloads' data. A cell depends only on its row and column, so R and Python get the same
// values from any number of threads and in blocks of any size.
#ifndef BENCH_GENERATE_H
#define BENCH_GENERATE_H

#include <stdbool.h>
#include <stdint.h>

// Writes `rows` rows from `first` on to `out`, stored by column. The values are U(0, 1), or with
// `blobs` one of 256 N(0, 1) centres plus N(0, 1) noise.
void bench_generate(double *out, int64_t first, int64_t rows, int64_t columns, bool blobs);

// The same values from the first row on, stored by row.
void bench_generate_rows(double *out, int64_t rows, int64_t columns, bool blobs);

#endif
