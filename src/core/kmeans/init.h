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

#endif
