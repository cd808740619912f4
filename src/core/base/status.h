// Status codes, and the record that says why a call failed.
#ifndef CK_CORE_BASE_STATUS_H
#define CK_CORE_BASE_STATUS_H

#include "core/base/base.h"

CK_BEGIN_C

typedef enum {
  CK_OK = 0,
  CK_ERROR_ARGUMENT,
  CK_ERROR_NO_DEVICE,
  CK_ERROR_MEMORY,
  CK_ERROR_COPY,
  CK_ERROR_RUNTIME,
  CK_ERROR_UNSUPPORTED,
  CK_ERROR_MISSING_FUNCTION,
  CK_INTERRUPTED
} ck_status;

// Data errors. The caller can word these itself, with its own names for rows and columns.
typedef enum {
  CK_DATA_OK = 0,
  CK_DATA_NOT_FINITE,  // the cell at `row` and `column` is NA, NaN or Inf
  CK_DATA_OVERFLOW,    // that cell is too large for the precision
  CK_DATA_ZERO_ROW,    // `row` is all zeros, so it has no direction for the cosine metric
  CK_DATA_ZERO_CENTRE, // likewise for the given centre numbered `row`
  CK_DATA_FEW_ROWS,    // only `count` distinct rows have a positive weight
  CK_DATA_MANY_PAIRS   // about `count` pairs are within a radius, more than memory holds
} ck_data_error;

typedef struct {
  ck_data_error data_error;
  int64_t row; // from 0, and counted before any row is left out
  int64_t column;
  int64_t count;
  bool in_queries; // `row` is one of a search's queries
  int32_t gpu;     // the GPU that failed, from 1, or 0 if the cause lies elsewhere
  int64_t bytes;   // of an allocation that this GPU refused, or 0
  char message[512];
} ck_error;

// Writes the message and returns `status`.
ck_status ck_fail(ck_error *error, ck_status status, const char *format, ...) CK_PRINTF(3, 4);

// Unless `status` is CK_OK, records `gpu` as its cause, so that the caller can try another back
// end. Returns `status`.
ck_status ck_set_failed_gpu(ck_error *error, int32_t gpu, ck_status status);

// Returns from the calling function with the status of `call`, unless that is CK_OK.
#define CK_TRY(call)                                                                               \
  do {                                                                                             \
    const ck_status ck_tried = (call);                                                             \
    if (ck_tried != CK_OK)                                                                         \
      return ck_tried;                                                                             \
  } while (0)

CK_END_C

#endif
