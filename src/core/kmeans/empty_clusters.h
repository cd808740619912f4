// Gives empty clusters new centres.
#ifndef CK_CORE_KMEANS_EMPTY_CLUSTERS_H
#define CK_CORE_KMEANS_EMPTY_CLUSTERS_H

#include "core/base/status.h"
#include "core/kmeans/model.h"

// Moves the centres of empty clusters onto rows that equal no centre. Clusters may still be empty
// afterwards; `attempt` counts the earlier calls for this pass. If *listed is positive,
// model->relocated lists that many centres, no other has moved, and the rows' distances are those
// to their centres before the call.
ck_status ck_relocate_empty_clusters(const ck_model *model, int32_t attempt, int32_t *listed);

#endif
