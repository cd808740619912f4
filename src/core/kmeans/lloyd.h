// Lloyd's iteration.
#ifndef CK_CORE_KMEANS_LLOYD_H
#define CK_CORE_KMEANS_LLOYD_H

#include "core/base/status.h"
#include "core/kmeans/model.h"
#include "core/kmeans/params.h"

// Runs passes from model->centres, until one moves at most model->tolerance of the rows' weight or
// the centres have been updated model->max_updates times. Every label is then that of the nearest
// centre.
ck_status ck_lloyd(ck_model *model);

// One more pass of the current run: labels the rows by model->centres, updates the sums, and
// reports it. The time since `started` is added to the profile.
ck_status ck_run_pass(ck_model *model, ck_stage stage, double started);

// Whether the latest pass moved no row of positive weight, and the share of the weight that it did.
bool ck_moved_nothing(const ck_model *model);
double ck_moved_share(const ck_model *model);

#endif
