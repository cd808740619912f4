// Lloyd's iteration.
#ifndef CK_CORE_KMEANS_LLOYD_H
#define CK_CORE_KMEANS_LLOYD_H

#include "core/base/status.h"
#include "core/kmeans/model.h"

// Runs passes from model->centres, until one moves at most model->tolerance of the rows' weight or
// the centres have been updated model->max_updates times. Every label is then that of the nearest
// centre.
ck_status ck_lloyd(ck_model *model);

#endif
