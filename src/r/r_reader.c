// Reads blocks of rows by calling R code. That happens on R's own thread, and under
// R_ToplevelExec(), so that no long jump passes through core's frames.
#include "r/r_reader.h"

#include "core/backend/backend.h"
#include "core/base/hooks.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/io/reader.h"
#include "r/callback.h"
#include "r/columns.h"
#include "r/r_api.h"

typedef struct {
  ck_reader reader;
  SEXP part;
} object_reader;

typedef struct {
  const ck_piece *piece;
  ck_matrix host;
  int32_t threads;
  ck_error *error;
  ck_status status;
} block_request;

static void store_block(const block_request *request, SEXP block) {
  const int64_t rows = request->piece->source.rows;
  const int32_t width = request->host.columns;
  ck_column *columns = (ck_column *)R_alloc((size_t)width, sizeof *columns);
  for (int32_t j = 0; j < width; j++)
    columns[j] = ckr_column(block, j, rows);
  const ck_part part = {.rows = rows, .columns = columns};
  const ck_source source = {.rows = rows, .columns = width, .n_parts = 1, .parts = &part};
  ck_read_columns(&source, request->threads, request->host);
}

// read_object() in R/input-containers.R returns a matrix, or a string that describes its error.
static void fetch_block(void *data) {
  block_request *request = data;
  const ck_piece *piece = request->piece;
  SEXP rows = PROTECT(Rf_allocVector(INTSXP, (R_xlen_t)piece->source.rows));
  int *numbers = INTEGER(rows);
  for (int64_t i = 0; i < piece->source.rows; i++)
    numbers[i] = (int)ck_piece_row(piece, i) + 1;
  SEXP part = ((const object_reader *)piece->part->reader)->part;
  SEXP block = PROTECT(ckr_call("read_object", Rf_list2(part, rows)));
  if (Rf_isString(block))
    request->status =
        ck_fail(request->error, CK_ERROR_ARGUMENT, "%s", Rf_translateChar(STRING_ELT(block, 0)));
  else
    store_block(request, block);
  UNPROTECT(2);
}

static void fetch_guarded(void *data) {
  block_request *request = data;
  const void *allocations = vmaxget();
  if (!R_ToplevelExec(fetch_block, request))
    request->status =
        ck_fail(request->error, CK_ERROR_RUNTIME, "R gave up reading a block of rows.");
  vmaxset(allocations);
}

static ck_status read_object(ck_backend *backend, const ck_piece *piece, ck_matrix host) {
  const ck_hooks *hooks = backend->hooks;
  block_request request = {piece, host, backend->threads, backend->error, CK_OK};
  if (hooks->on_caller == NULL)
    fetch_guarded(&request);
  else
    hooks->on_caller(hooks->context, fetch_guarded, &request);
  return request.status;
}

const ck_reader *ckr_object_reader(SEXP part) {
  object_reader *reader = (object_reader *)R_alloc(1, sizeof *reader);
  *reader = (object_reader){{read_object}, part};
  return &reader->reader;
}
