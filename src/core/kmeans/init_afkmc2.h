// The AFK-MC2 start.
#ifndef CK_CORE_KMEANS_INIT_AFKMC2_H
#define CK_CORE_KMEANS_INIT_AFKMC2_H

#include "core/base/status.h"
#include "core/kmeans/model.h"
#include "core/math/rng.h"

// Fills model->centres with rows of the data.
ck_status ck_init_afkmc2(const ck_model *model, ck_random *random);

#endif
