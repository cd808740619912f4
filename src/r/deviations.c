// Allocates the divisors of all sources first, and then fills them with one back end.
#include "r/deviations.h"

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/source.h"
#include "core/io/deviations.h"
#include "r/groups.h"
#include "r/host_pass.h"
#include "r/lists.h"
#include "r/r_api.h"
#include "r/source.h"

static ck_status find_divisors(ck_backend *backend, const ck_source *source, double *divisors) {
  CK_TRY(ck_standard_deviations(backend, source, divisors));
  for (int32_t j = 0; j < source->columns; j++)
    divisors[j] = divisors[j] > 0 ? divisors[j] : 1;
  return CK_OK;
}

static SEXP divisors_of(SEXP input, const ck_source *sources, int32_t count) {
  SEXP list = PROTECT(Rf_allocVector(VECSXP, count));
  double **divisors = (double **)R_alloc((size_t)count, sizeof *divisors);
  for (int32_t i = 0; i < count; i++)
    divisors[i] = REAL(SET_VECTOR_ELT(list, i, Rf_allocVector(REALSXP, sources[i].columns)));
  ckr_host_pass pass = {.guard.jump = PROTECT(R_MakeUnwindCont())};
  ck_status status = ckr_begin_pass(&pass, ckr_pass_device(input), true);
  int32_t begun = 0;
  for (; status == CK_OK && begun < count; begun++)
    status = find_divisors(pass.backend, sources + begun, divisors[begun]);
  SEXP result = PROTECT(ckr_end_pass(&pass, status, list));
  if (status != CK_OK)
    Rf_setAttrib(result, Rf_install("group"), Rf_ScalarInteger(begun > 0 ? begun : 1));
  UNPROTECT(3);
  return result;
}

SEXP ckr_standard_divisors(SEXP input) {
  SEXP groups = ckr_field(input, "groups");
  if (Rf_isNull(groups)) {
    const ck_source source = ckr_source(ckr_field(input, "source"));
    return divisors_of(input, &source, 1);
  }
  int32_t count = 0;
  const ck_source *sources = ckr_group_sources(groups, &count);
  return divisors_of(input, sources, count);
}
