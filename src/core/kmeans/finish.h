// Finishes a fit that the tolerance has stopped.
#ifndef CK_CORE_KMEANS_FINISH_H
#define CK_CORE_KMEANS_FINISH_H

#include "core/base/status.h"
#include "core/kmeans/model.h"

// Goes on from a run of ck_lloyd() that has converged, as model->params->finish asks, and sets
// model->ending. Every label is that of the nearest centre afterwards, however it ends.
ck_status ck_finish(ck_model *model);

#endif
