// Orders centres so that those near each other have consecutive positions.
#ifndef CK_CORE_LOCAL_GROUP_CENTRES_H
#define CK_CORE_LOCAL_GROUP_CENTRES_H

#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/local/dataset.h"

// Orders centres so that each group of `size` consecutive positions lies close together. `order`,
// in the back end, receives the centre at each position, followed by the position of each centre.
ck_status ck_group_centres(const ck_dataset *data, ck_matrix centres, int32_t size, int32_t *order);

#endif
