// The standard deviations that `scale = TRUE` divides by.
#ifndef CK_R_DEVIATIONS_H
#define CK_R_DEVIATIONS_H

#include "r/r_api.h"

// Entry point: a list with the divisors for each of `input$groups`, or else for `input$source`.
// They are the columns' standard deviations, with 1 in place of 0. Or a failure with the attribute
// `group`.
SEXP ckr_standard_divisors(SEXP input);

#endif
