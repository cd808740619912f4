// Searches a ball cover for the neighbours of queries that the same back end holds.
#ifndef CK_CORE_LOCAL_SEARCH_H
#define CK_CORE_LOCAL_SEARCH_H

#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/local/ball_cover.h"
#include "core/local/dataset.h"
#include "core/local/pair_store.h"
#include "core/math/knn_args.h"

typedef struct {
  // Normalised or scaled as the samples are. They are doubles, and are compressed only if the
  // samples are. If they are `the_samples`, the matrix is ignored.
  ck_matrix matrix;
  bool the_samples;
  double scale; // of their frame, which differs from the samples' only for inner products
} ck_queries;

// Of `args` the caller sets `k`, `cutoff`, `own_offset`, and where the k nearest go. A radius
// search adds its pairs to `store`, and stops early if that becomes full. The pairs of a query and
// a sample that pruning leaves are added to *examined.
ck_status ck_search_cover(ck_ball_cover *cover, ck_queries queries, ck_knn_args args,
                          ck_pair_store *store, double *examined);

// Gives a span of rows on the host, which are doubles, in the form that ck_queries needs for these
// samples. The result lies in the scope, or in `host` itself.
ck_status ck_upload_queries(ck_scope *scope, const ck_dataset *samples, ck_matrix host,
                            ck_span span, ck_matrix *queries);

#endif
