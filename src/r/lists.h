// Named lists, in which R code and the entry points pass arguments and results.
#ifndef CK_R_LISTS_H
#define CK_R_LISTS_H

#include "r/r_api.h"

#include <stdbool.h>
#include <stdint.h>

// The element called `name`, or R's NULL.
SEXP ckr_field(SEXP list, const char *name);
int32_t ckr_int_field(SEXP list, const char *name);
double ckr_double_field(SEXP list, const char *name);
bool ckr_flag_field(SEXP list, const char *name);

// These two give NULL for R's NULL.
const char *ckr_string_field(SEXP list, const char *name);
const double *ckr_doubles_field(SEXP list, const char *name);

// Keeps the memory that a vector's read-only pointer refers to, or that of each vector in a list,
// for as long as `owner` lives. It adds to the attribute `name` of `owner` if that is needed.
void ckr_keep_cells(SEXP owner, const char *name, SEXP value);

// The position of a string in `choices`, which ends with NULL.
int32_t ckr_choice(SEXP string, const char *const *choices);
int32_t ckr_choice_field(SEXP list, const char *name, const char *const *choices);

// Stores `value` under a name that `list` has already, and returns it, protected by the list.
SEXP ckr_set(SEXP list, const char *name, SEXP value);

// A new vector of doubles.
SEXP ckr_numbers(const int64_t *values, int32_t count);

#endif
