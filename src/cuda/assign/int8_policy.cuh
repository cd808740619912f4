// Decides when the 8-bit filter goes before the one in half precision. That never changes a result.
//
// Shapes decide whether rows are quantised at all, and the data decides the rest. The first batch
// is a sample of one wave of rows, and each batch adds the work that it saved to a total. Batches
// grow with that total. While it is negative, rows go straight to half precision, until the loss is
// a small share of the work since.
//
// Work is counted in terms (common/rates.cuh) of the filter in half precision. The constants are
// fitted to timings on Hopper.
#ifndef CK_CUDA_ASSIGN_INT8_POLICY_CUH
#define CK_CUDA_ASSIGN_INT8_POLICY_CUH

#include "core/backend/backend.h"
#include "core/base/base.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/math/int8_bound.h"
#include "cuda/assign/int8_lists.cuh"
#include "cuda/common/scratch.cuh"
#include "cuda/common/state.cuh"
#include "cuda/filter/dispatch.cuh"
#include "cuda/filter/prepared.cuh"
#include "cuda/filter/quantise.cuh"

namespace ck {

// Scoring a single pair takes as long as so many centres of a tile.
constexpr double pair_centres = 240;
// Beyond one wave, a batch has at most this many times the work that has been saved.
constexpr double int8_growth = 8;
constexpr double int8_retry_share = 64;

// The terms that 8 bits save for one pair of a row and a centre. Their product takes half the time,
// but more work follows for each score.
inline double int8_saving(int32_t columns) {
  return fmin(0.45 * columns, columns - 200.0);
}

// A short span does not repay quantising the centres, and the wait for each batch's counts.
inline bool int8_suits_shape(const Gpu &gpu, int64_t rows, int32_t columns, int32_t k) {
  const double saved = k * int8_saving(columns) - 2 * pair_centres * columns;
  return gpu.force_int8 || saved * static_cast<double>(rows) > 0x1p26 * gpu.multiprocessors();
}

// The lists for a batch may take a 32nd of the rows' bytes as doubles.
inline int64_t int8_max_rows(const Gpu &gpu, int64_t rows, int32_t columns) {
  const int64_t fitting = rows * columns / 4 / static_cast<int64_t>(Int8Lists::row_bytes);
  const int64_t wave = wave_rows(gpu, choose_variant(gpu, int8_steps_for(columns)));
  return ck_min(rows, ck_round_up(1 + fitting, wave));
}

// The most device memory that the 8-bit filter takes.
inline int64_t int8_bytes(const Gpu &gpu, int64_t rows, int32_t columns, int32_t k) {
  return quantised_bytes(rows, columns, k) +
         int8_max_rows(gpu, rows, columns) * static_cast<int64_t>(Int8Lists::row_bytes);
}

// The filter may take half of the spare memory, and leave the rest for bounds. Turing is left out,
// since some of its GPUs have no tensor cores (common/rates.cuh).
inline bool int8_suits_fit(const Gpu &gpu, const PreparedRows &rows, ck_planned_fit fit) {
  const ck_matrix &matrix = rows.matrix;
  if (matrix.columns > CK_INT8_MAX_COLUMNS || rows.all_overflow)
    return false;
  return gpu.force_int8 ||
         (gpu.description().major > 7 &&
          int8_suits_shape(gpu, matrix.rows, matrix.columns, fit.k) &&
          int8_bytes(gpu, matrix.rows, matrix.columns, fit.k) <= fit.spare_bytes / 2);
}

// The most rows at the start of `span` for the next batch, or 0 if they should go straight to half
// precision, as they do while they have no previous labels.
inline int64_t int8_batch_rows(const Gpu &gpu, const PreparedRows &rows, int32_t k, ck_span span) {
  const Int8Rows &int8 = *rows.int8;
  if (gpu.force_int8)
    return span.count;
  if (span.list != nullptr || span.first + span.count > int8.labelled_rows || int8.saved_terms < 0)
    return 0;
  const int64_t wave = wave_rows(gpu, int8.variant);
  const double affordable = int8_growth * int8.saved_terms / k / rows.matrix.columns;
  return ck_min(span.count, wave + static_cast<int64_t>(affordable) / wave * wave);
}

// After a batch of `count` rows went through the 8-bit filter. Old savings count only up to what
// allows the longest batch. A loss counts only up to what the next sample could lose, since a long
// batch may just have had the labels of another start.
inline void record_int8_batch(const Gpu &gpu, const PreparedRows &rows, int32_t k, int64_t count,
                              const Counts &counts) {
  const int32_t columns = rows.matrix.columns;
  const double centres =
      pair_centres * static_cast<double>(count + counts.candidates) + 1.0 * k * counts.queued;
  const double saved = static_cast<double>(count) * k * int8_saving(columns) - centres * columns;
  double &total = rows.int8->saved_terms;
  const double row_terms = 1.0 * k * columns;
  const auto wave = static_cast<double>(wave_rows(gpu, rows.int8->variant));
  total = fmin(fmax(total + saved, -wave * row_terms), max_batch_rows * row_terms / int8_growth);
}

// After `count` rows went straight to half precision.
inline void record_half_rows(const PreparedRows &rows, int32_t k, int64_t count) {
  double &total = rows.int8->saved_terms;
  total = fmin(total + static_cast<double>(count) * k * rows.matrix.columns / int8_retry_share,
               fmax(total, 0));
}

} // namespace ck

#endif
