// Prepares rows and centres for the filter, and hands them to the kernels as panels and tiles.
#ifndef CK_CPU_OPERANDS_H
#define CK_CPU_OPERANDS_H

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/math/error_bound.h"
#include "cpu/kernels/kernel.h"
#include "cpu/prepared.h"

ck_status ck_cpu_open_rows(ck_backend *backend, ck_scope *scope, ck_matrix matrix, ck_frame frame,
                           ck_prepared_rows **prepared);
ck_status ck_cpu_set_rows(ck_backend *backend, ck_prepared_rows *prepared, ck_span span);
ck_status ck_cpu_open_centres(ck_backend *backend, ck_scope *scope, const ck_prepared_rows *like,
                              int32_t capacity, ck_prepared_centres **prepared);
ck_status ck_cpu_set_centres(ck_backend *backend, ck_prepared_centres *prepared, ck_matrix matrix,
                             const int32_t *order);

// The filter's cache blocking. A batch of up to CK_BATCH_ROWS rows is compared with one slice of
// the tiles after another, so that a slice is read from the second-level cache however many centres
// there are. A slice has at most CK_SLICE_TILES tiles, and no kernel's panel has fewer than 8 rows.
enum { CK_BATCH_ROWS = 256, CK_BATCH_PANELS = CK_BATCH_ROWS / 8, CK_SLICE_TILES = 256 };

// The slice that starts at `tile`. It stops before the tile `end`, or sooner to fit the cache.
ck_tiles ck_tile_slice(const ck_cpu_operands *operands, int32_t tile, int32_t end);

// Rounds the rows of `count` slots, at most a panel's worth, into `panel`. Other lanes are zeroed.
void ck_pack_rounded(const ck_cpu_operands *operands, ck_span span, const int32_t *slots,
                     int32_t count, float *panel);

// Copies the same rows, without rounding, into a panel of doubles. Other lanes repeat the first.
void ck_pack_exact(const ck_cpu_operands *operands, ck_span span, const int32_t *slots,
                   int32_t count, double *panel);

#endif
