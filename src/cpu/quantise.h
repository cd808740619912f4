// Quantises rounded rows and centres for the 8-bit filter (math/int8_bound.h).
#ifndef CK_CPU_QUANTISE_H
#define CK_CPU_QUANTISE_H

#include "core/backend/scope.h"
#include "core/base/status.h"
#include "cpu/kernels/int8_kernel.h"
#include "cpu/prepared.h"
#include "cpu/state.h"

// Chooses each row's scale, and measures its residual.
void ck_quantise_rows(const ck_int8_kernel *int8, const float *cells, int64_t rows, int32_t columns,
                      ck_quantised *quantised);

// Packs as many whole panels as the rows fill, one after another, without padding their steps.
// There must be at most CK_STORED_MAX_COLUMNS columns.
void ck_store_panels(const ck_cpu *cpu, const float *cells, const ck_quantised *quantised,
                     int64_t rows, int32_t columns, float *to);

ck_status ck_open_int8_tiles(ck_scope *scope, ck_cpu_centres *centres, int32_t capacity);

// Fills the tile that starts at a position, from the rounded centres.
void ck_fill_int8_tile(const ck_cpu *cpu, const ck_cpu_centres *centres, int64_t first);

#endif
