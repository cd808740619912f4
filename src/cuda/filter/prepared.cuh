// The CUDA back end's prepared rows and prepared centres (core/backend/backend.h), which
// operands.cu fills.
#ifndef CK_CUDA_FILTER_PREPARED_CUH
#define CK_CUDA_FILTER_PREPARED_CUH

#include "core/backend/backend.h"
#include "core/data/matrix.h"
#include "core/math/error_bound.h"
#include "cuda/filter/layout.cuh"

#include <cuda_fp16.h>

namespace ck {

// Names a configuration of the filter's kernels (tile_config.cuh) at run time. The number is how
// many steps of 16 columns a row can have and still stay in registers.
enum class Variant {
  register_rows_1,
  register_rows_4,
  register_rows_8,
  register_rows_16,
  short_stages_8,
  short_stages_16,
  wide_rows
};

// What a ck_prepared_rows points to. The struct is on the host, and its arrays are on the device.
struct PreparedRows {
  ck_matrix matrix;
  ck_frame frame;
  Variant variant;
  int32_t steps;
  int32_t tile_centres; // of the variant
  __half *cells;
  ck_rounded *rounded;
  bool all_overflow; // the self-test has failed, so no row may depend on its scores
};

// What a ck_prepared_centres points to. The frame and the variant are those of the rows that it was
// opened for.
struct PreparedCentres {
  ck_matrix matrix;
  ck_frame frame;
  Variant variant;
  Operands operands; // without `rows` and `rounded_rows`, which filter_input() adds
};

inline const PreparedRows &rows_of(const ck_prepared_rows *rows) {
  return *reinterpret_cast<const PreparedRows *>(rows);
}

inline const PreparedCentres &centres_of(const ck_prepared_centres *centres) {
  return *reinterpret_cast<const PreparedCentres *>(centres);
}

// Prepared rows and prepared centres together, as one operation needs them.
struct FilterInput {
  ck_matrix matrix; // of the rows
  const double *centres;
  ck_frame frame;
  Variant variant;
  Operands operands;
};

inline FilterInput filter_input(const ck_prepared_rows *prepared_rows,
                                const ck_prepared_centres *prepared_centres) {
  const PreparedRows &rows = rows_of(prepared_rows);
  const PreparedCentres &centres = centres_of(prepared_centres);
  FilterInput input = {rows.matrix, centres.matrix.values, rows.frame, rows.variant,
                       centres.operands};
  input.operands.rows = rows.cells;
  input.operands.rounded_rows = rows.rounded;
  return input;
}

} // namespace ck

#endif
