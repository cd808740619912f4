// One round of single moves by Hartigan's rule, under the L2 metric.
#ifndef CK_CORE_KMEANS_HARTIGAN_H
#define CK_CORE_KMEANS_HARTIGAN_H

#include "core/base/status.h"
#include "core/kmeans/model.h"

// model->centres must be the means of the model's clusters. If some row gains by a move, it sets
// *moved and replaces the centres by the means after the round's moves. The labels and sums stay as
// they were: the next pass brings them up to date. The rows' distances are undefined afterwards.
// It adapts *margin for the next round.
ck_status ck_move_single_rows(const ck_model *model, double *margin, bool *moved);

#endif
