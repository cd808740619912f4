// The CUDA back end's prepared rows and prepared centres (core/backend/backend.h), which
// operands.cu fills.
#ifndef CK_CUDA_FILTER_PREPARED_CUH
#define CK_CUDA_FILTER_PREPARED_CUH

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/data/matrix.h"
#include "core/math/error_bound.h"
#include "cuda/filter/layout.cuh"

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

// How a row or a centre is quantised to 8 bits (core/math/int8_bound.h).
struct alignas(8) Quantised {
  float scale;
  float residual;
};

// What the 8-bit filter keeps of the rows between passes. It allocates and quantises them only when
// it first needs them, since a fit may use Yinyang bounds instead.
struct Int8Rows {
  ck_scope *scope; // of the prepared rows
  Variant variant;
  int32_t steps;
  Cell *cells;
  Quantised *quantised;
  int64_t quantised_rows; // from the first on
  int32_t *labels;        // from an earlier pass, or 0
  int64_t labelled_rows;  // from the first on
  double saved_terms;     // see assign/int8_policy.cuh
};

// What a ck_prepared_rows points to. The struct is on the host, and its arrays are on the device.
struct PreparedRows {
  ck_matrix matrix;
  ck_frame frame;
  Variant variant;
  int32_t steps;
  int32_t tile_centres; // of the variant
  Cell *cells;
  ck_rounded *rounded;
  int64_t spare_bytes; // as in ck_planned_fit
  Int8Rows *int8;      // null if the 8-bit filter is not for these rows
  bool all_overflow;   // the self-test has failed, so no row may depend on its scores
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
