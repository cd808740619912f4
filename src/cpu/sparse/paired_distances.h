// The operation `paired_distances` for compressed rows.
#ifndef CK_CPU_SPARSE_PAIRED_DISTANCES_H
#define CK_CPU_SPARSE_PAIRED_DISTANCES_H

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/data/span.h"

ck_status ck_sparse_paired_distances(const ck_backend *backend, ck_paired_args paired,
                                     ck_span span);

#endif
