// The random start, and the steps that all starts share.
#ifndef CK_CORE_KMEANS_INIT_H
#define CK_CORE_KMEANS_INIT_H

#include "core/base/status.h"
#include "core/kmeans/model.h"
#include "core/math/rng.h"

// Fills model->centres with different rows, drawn in proportion to their weights.
ck_status ck_init_random(const ck_model *model, ck_random *random);

// Draws the first centre by weight, and sets each row's distance to that from it.
ck_status ck_init_first_centre(const ck_model *model, ck_random *random);

// Draws `count` different rows by weight among those whose distance is positive, and copies them to
// `centres` at the root. Some may have equal values. The rows' distances are undefined afterwards.
ck_status ck_draw_centres(const ck_model *model, ck_random *random, int32_t count, double *centres);

#endif
