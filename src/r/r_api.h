// R's C API, as every file of the glue includes it: with prefixed names only.
#ifndef CK_R_R_API_H
#define CK_R_R_API_H

#define R_NO_REMAP
#define STRICT_R_HEADERS
#include <R.h>
#include <Rinternals.h>

#endif
