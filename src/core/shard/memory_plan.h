// Decides whether a job fits in memory: which rows stay in a back end and which stream, and whether
// the job must be refused. Every figure for what a job costs in memory is in memory_plan.c, or
// comes from the back end's `footprint` and `compressed_bytes`.
#ifndef CK_CORE_SHARD_MEMORY_PLAN_H
#define CK_CORE_SHARD_MEMORY_PLAN_H

#include "core/backend/backend.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/shard/workload.h"

CK_BEGIN_C

// The most shards that ck_plan_device() makes of one device's rows, but for one resident shard.
enum { CK_MAX_SHARDS = 32 };

typedef struct {
  int64_t first; // counted as in the input that was planned
  int64_t rows;
  bool streams;
  int64_t window_rows; // if it streams, the most rows in a window; it may have fewer
  int64_t spare_bytes; // if it does not, what its share of the budget leaves over
} ck_shard_plan;

typedef struct {
  int64_t limit;    // on the bytes that the shards take, or 0 for none
  int32_t shards;   // to make of the rows, or 0 for as few as will do
  bool must_stream; // even if the rows seem to fit
  bool may_split;   // rows that do not all fit may become a resident shard and streamed ones
  bool only_device; // no other device or process has rows of this job
} ck_plan_options;

// Cuts the rows that one device gets into shards, and writes up to CK_MAX_SHARDS + 1 plans.
ck_status ck_plan_device(ck_backend *backend, const ck_input *input, const ck_workload *workload,
                         ck_plan_options options, ck_shard_plan *plans, int32_t *count);

// Whether the back end holds these rows compressed, if they are resident.
bool ck_compresses(const ck_backend *backend, const ck_source *source, const ck_workload *workload);

// Whether it reads them in the caller's memory, if they are resident: see data/borrowed.h.
bool ck_borrows(const ck_backend *backend, const ck_source *source, const ck_workload *workload);

// The most queries with k neighbours each that a resident shard of these samples can hold at once.
int64_t ck_block_queries(const ck_backend *backend, const ck_workload *workload,
                         const ck_matrix *samples, int32_t k, int64_t spare_bytes);

// The most that the host should load at once, if so many `shards` send it their lists.
int64_t ck_host_block_queries(int32_t columns, int32_t k, int32_t shards);

// Whether a resident shard can find the k neighbours of all its rows at once.
bool ck_holds_all_neighbours(int64_t rows, int32_t k, int64_t spare_bytes);

// The search for single moves, and a priced search, take up to this many rows at a time.
enum { CK_PAIR_BLOCK_ROWS = 1 << 17 };

// The length of the list of pairs for single moves: all that there can be, up to three for each row
// of a full block.
int64_t ck_move_pairs(int64_t rows, int32_t k);

// The bytes that a job needs even if all its rows stream.
typedef struct {
  double centres; // in each of its GPUs, or on the host if it has none
  double working; // on the host, if the job runs on this process's CPU
  double results; // on the host
} ck_min_memory;

// For `results` fits or labellings of all rows, whose numbers of centres add up to `all_centres`.
ck_min_memory ck_min_memory_for_centres(const ck_workload *workload, double rows, double columns,
                                        double results, double all_centres);

// For lists with `neighbours` entries in all, which go to the host.
ck_min_memory ck_min_memory_for_knn(double neighbours, bool distances);

// For a dense copy of given centres, which R makes and checks.
ck_min_memory ck_min_memory_for_copy(double cells);

// False for a need so small that asking the system about it would take a noticeable share of a
// call.
bool ck_is_worth_checking(double bytes);

// The bytes that a job needs, and the bytes that are free. `needed` is 0 if those are enough.
typedef struct {
  double needed;
  int64_t available;
} ck_shortfall;

ck_status ck_check_min_bytes(ck_backend *backend, double bytes, ck_shortfall *shortfall);

CK_END_C

#endif
