// The rows of a job with their weights and metric, and a record of where they were held.
#ifndef CK_CORE_DATA_INPUT_H
#define CK_CORE_DATA_INPUT_H

#include "core/base/hooks.h"
#include "core/data/source.h"
#include "core/math/dtype.h"

// Only a search takes CK_METRIC_DOT, whose reference distance is the negated inner product.
typedef enum { CK_METRIC_L2, CK_METRIC_COSINE, CK_METRIC_DOT } ck_metric;

typedef struct {
  const ck_source *source;
  const double *weights; // NULL, or source->rows finite values: none negative, one positive
  ck_metric metric;
  ck_dtype precision; // double, single or half: the rows are rounded to it, and held in it
  ck_hooks hooks;
} ck_input;

// How the rows were held. All but `shards` leave out the shards on workers.
typedef struct {
  int32_t shards;
  double streamed;       // the share of the rows that did not stay in a back end
  double skipped;        // the work that Yinyang bounds saved, in whole passes
  int64_t backend_bytes; // the most that the shards held
} ck_placement_stats;

#endif
