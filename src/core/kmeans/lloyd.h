// Lloyd's iteration.
#ifndef CK_CORE_KMEANS_LLOYD_H
#define CK_CORE_KMEANS_LLOYD_H

#include "core/base/status.h"
#include "core/kmeans/model.h"

// Lloyd's iteration from model->centres.
ck_status ck_lloyd(ck_model *model);

#endif
