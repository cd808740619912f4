// A vector of two doubles, which every supported processor has, for loops outside the kernels.
#ifndef CK_CPU_KERNELS_TWO_DOUBLES_H
#define CK_CPU_KERNELS_TWO_DOUBLES_H

#include <stdint.h>

typedef double two_doubles __attribute__((vector_size(16)));
typedef int64_t two_masks __attribute__((vector_size(16))); // from comparing them

#endif
