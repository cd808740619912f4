// Undoes exchanges of rows among clusters that gain nothing, such as those of duplicate rows.
#ifndef CK_CORE_KMEANS_TIED_CYCLES_H
#define CK_CORE_KMEANS_TIED_CYCLES_H

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/kmeans/options.h"

// The labels `after` must be optimal with these `prices`. Some rows get their labels from `before`
// again, which changes neither the sizes nor, but for rounding, the inertia.
ck_status ck_undo_tied_cycles(ck_scope *scope, const ck_option_list *options, const double *prices,
                              int32_t k, const int32_t *before, int32_t *after);

#endif
