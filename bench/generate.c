// Fills a matrix with full 53-bit random values, on every core.
#include "generate.h"

#include <math.h>

enum { BLOBS = 256, BLOCK_ROWS = 4096 };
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

static void fill_uniform(double *out, int64_t first, int64_t rows, int64_t column) {
  for (int64_t i = 0; i < rows; i++)
    out[i] = uniform(draw(CELL_STREAM, first + i, column));
}

static void fill_blobs(double *out, int64_t first, int64_t rows, int64_t column) {
  double centres[BLOBS];
  for (int blob = 0; blob < BLOBS; blob++)
    centres[blob] = normal(draw(CENTRE_STREAM, blob, column));
  for (int64_t i = 0; i < rows; i++)
    out[i] = centres[draw(BLOB_STREAM, first + i, 0) % BLOBS] +
             normal(draw(CELL_STREAM, first + i, column));
}

void bench_generate(double *out, int64_t first, int64_t rows, int64_t columns, bool blobs) {
#ifdef _OPENMP
#pragma omp parallel for collapse(2) schedule(static)
#endif
  for (int64_t column = 0; column < columns; column++) {
    for (int64_t row = 0; row < rows; row += BLOCK_ROWS) {
      const int64_t count = rows - row < BLOCK_ROWS ? rows - row : BLOCK_ROWS;
      (blobs ? fill_blobs : fill_uniform)(out + column * rows + row, first + row, count, column);
    }
  }
}
