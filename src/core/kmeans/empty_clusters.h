// Gives empty clusters new centres.
#ifndef CK_CORE_KMEANS_EMPTY_CLUSTERS_H
#define CK_CORE_KMEANS_EMPTY_CLUSTERS_H

#include "core/base/status.h"
#include "core/kmeans/model.h"

// Moves the centres of empty clusters onto rows that lie far from their own centres, and lists the
// *count centres that it moved in model->relocated. Clusters may still be empty afterwards.
ck_status ck_relocate_empty_clusters(const ck_model *model, int32_t *count);

#endif
