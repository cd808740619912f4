// The largest job that the package accepts.
#ifndef CK_CORE_BASE_SIZES_H
#define CK_CORE_BASE_SIZES_H

#include "core/base/base.h"

#define CK_MAX_ROWS 2147483647
#define CK_MAX_COLUMNS 1048576
#define CK_MAX_CLUSTERS 16777216

#endif
