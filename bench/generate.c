// Fills a matrix with full 53-bit random values, on every core.
#include "generate.h"

#include <math.h>
#include <stddef.h>

enum { BLOBS = 256, BLOCK_ROWS = 4096, PATCH_COLUMNS = 32 };
enum { CELL_STREAM, CENTRE_STREAM, BLOB_STREAM };

// The SplitMix64 generator's output at a given step.
static uint64_t mix(uint64_t step) {
  uint64_t bits = (step + 1) * 0x9e3779b97f4a7c15U;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31);
}

static uint64_t draw(uint64_t stream, int64_t row, int64_t column) {
  return mix(stream << 60 | (uint64_t)column << 36 | (uint64_t)row);
}

static double uniform(uint64_t bits) {
  return (double)(bits >> 11) * 0x1p-53;
}

// Marsaglia's polar method, which needs no cosine.
static double normal(uint64_t bits) {
  for (;; bits += 2) {
    const double x = 2 * uniform(mix(bits)) - 1;
    const double y = 2 * uniform(mix(bits + 1)) - 1;
    const double square = x * x + y * y;
    if (square > 0 && square < 1)
      return x * sqrt(-2 * log(square) / square);
  }
}

static double centre_cell(int64_t blob, int64_t column) {
  return normal(draw(CENTRE_STREAM, blob, column));
}

// `centres` is NULL for uniform values, or holds each blob's centre in this column.
static double cell(const double *centres, int64_t row, int64_t column) {
  const uint64_t bits = draw(CELL_STREAM, row, column);
  return centres == NULL ? uniform(bits)
                         : centres[draw(BLOB_STREAM, row, 0) % BLOBS] + normal(bits);
}

// Fills a patch of at most BLOCK_ROWS by PATCH_COLUMNS cells, whose first cell is at `out`.
static void fill(double *out, int64_t row_step, int64_t first, int64_t rows, int64_t column,
                 int64_t columns, bool blobs) {
  double centres[PATCH_COLUMNS][BLOBS];
  for (int64_t j = 0; j < columns; j++)
    for (int blob = 0; blob < BLOBS; blob++)
      centres[j][blob] = blobs ? centre_cell(blob, column + j) : 0;
  for (int64_t i = 0; i < rows; i++)
    for (int64_t j = 0; j < columns; j++)
      out[i * row_step + j] = cell(blobs ? centres[j] : NULL, first + i, column + j);
}

static int64_t least(int64_t a, int64_t b) {
  return a < b ? a : b;
}

void bench_generate(double *out, int64_t first, int64_t rows, int64_t columns, bool blobs) {
#ifdef _OPENMP
#pragma omp parallel for collapse(2) schedule(static)
#endif
  for (int64_t column = 0; column < columns; column++)
    for (int64_t row = 0; row < rows; row += BLOCK_ROWS)
      fill(out + column * rows + row, 1, first + row, least(rows - row, BLOCK_ROWS), column, 1,
           blobs);
}

void bench_generate_rows(double *out, int64_t rows, int64_t columns, bool blobs) {
#ifdef _OPENMP
#pragma omp parallel for collapse(2) schedule(static)
#endif
  for (int64_t row = 0; row < rows; row += BLOCK_ROWS)
    for (int64_t column = 0; column < columns; column += PATCH_COLUMNS)
      fill(out + row * columns + column, columns, row, least(rows - row, BLOCK_ROWS), column,
           least(columns - column, PATCH_COLUMNS), blobs);
}
