// Gives each group a source of its own, and makes R's fits as core delivers them.
#include "r/groups.h"

#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/source.h"
#include "core/data/view.h"
#include "core/kmeans/groups.h"
#include "core/kmeans/params.h"
#include "r/array/run.h"
#include "r/columns.h"
#include "r/conditions.h"
#include "r/fit_object.h"
#include "r/hooks.h"
#include "r/kmeans_args.h"
#include "r/lists.h"
#include "r/plain.h"
#include "r/r_api.h"
#include "r/resources.h"
#include "r/source.h"

#include <string.h>

typedef enum { BY_ROWS, BY_ELEMENTS, BY_SLICES } grouping;

typedef struct {
  grouping kind;
  int32_t count;
  ck_source *sources;
  SEXP elements;      // BY_ELEMENTS
  ckr_dimnames names; // of the whole, unless BY_ELEMENTS
  bool numbers_rows;  // BY_ROWS: rows without names are named by their numbers
} group_list;

static void read_rows(SEXP groups, const group_list *list) {
  const ck_source whole = ckr_source(ckr_field(groups, "source"));
  const int32_t *rows = INTEGER_RO(ckr_field(groups, "order"));
  const int32_t *sizes = INTEGER_RO(ckr_field(groups, "sizes"));
  for (int32_t i = 0; i < list->count; rows += sizes[i++]) {
    list->sources[i] = whole;
    list->sources[i].rows = sizes[i];
    list->sources[i].kept = rows;
  }
}

static ck_source source_of(const ck_part *part, int32_t columns) {
  return (ck_source){.rows = part->rows, .columns = columns, .n_parts = 1, .parts = part};
}

// An element is plain, or else a source.
static void read_elements(SEXP groups, const group_list *list) {
  const int32_t *widths = INTEGER_RO(ckr_field(groups, "columns"));
  size_t all = 0;
  for (int32_t i = 0; i < list->count; i++)
    all += (size_t)widths[i];
  ck_column *columns = (ck_column *)R_alloc(all, sizeof *columns);
  ck_part *parts = (ck_part *)R_alloc((size_t)list->count, sizeof *parts);
  for (int32_t i = 0; i < list->count; columns += widths[i++]) {
    SEXP element = VECTOR_ELT(list->elements, i);
    ckr_plain plain;
    if (!ckr_is_plain(element, &plain)) {
      list->sources[i] = ckr_source(element);
      continue;
    }
    // data.table can change a data frame's list of columns in place, while a poll runs R code.
    if (plain.is_frame)
      element = SET_VECTOR_ELT(list->elements, i, Rf_shallow_duplicate(element));
    ckr_keep_cells(groups, "cells", element);
    ckr_plain_columns(element, &plain, columns);
    parts[i] = (ck_part){.rows = plain.rows, .columns = columns};
    list->sources[i] = source_of(parts + i, plain.columns);
  }
}

// The array is R's own, or a gpu_array.
static void read_slices(SEXP groups, const group_list *list) {
  SEXP array = ckr_field(groups, "array");
  const int32_t rows = ckr_int_field(groups, "sizes");
  const int32_t width = ckr_int_field(groups, "columns");
  const ck_view *whole = Rf_isS4(array) ? ckr_ready_view(array) : NULL;
  const size_t count = (size_t)list->count;
  ck_part *parts = (ck_part *)R_alloc(count, sizeof *parts);
  ck_view *views = (ck_view *)R_alloc(whole != NULL ? count : 0, sizeof *views);
  ck_column *columns =
      (ck_column *)R_alloc(whole == NULL ? count * (size_t)width : 0, sizeof *columns);
  ckr_keep_cells(groups, "cells", array);
  for (int64_t i = 0; i < list->count; i++) {
    parts[i] = (ck_part){.rows = rows};
    if (whole != NULL) {
      views[i] = ck_view_slice(whole, 2, i, 1, 1);
      views[i].rank = 2;
      parts[i].view = views + i;
    } else {
      for (int64_t j = i * width; j < (i + 1) * width; j++)
        columns[j] = ckr_column(array, j, rows);
      parts[i].columns = columns + i * width;
    }
    list->sources[i] = source_of(parts + i, width);
  }
}

static group_list read_groups(SEXP groups) {
  static const char *const kinds[] = {
      [BY_ROWS] = "rows", [BY_ELEMENTS] = "elements", [BY_SLICES] = "slices", NULL};
  group_list list = {.kind = (grouping)ckr_choice_field(groups, "kind", kinds),
                     .count = Rf_length(ckr_field(groups, "sizes")),
                     .elements = ckr_field(groups, "elements"),
                     .names = {ckr_field(groups, "row_names"), ckr_field(groups, "column_names")},
                     .numbers_rows = ckr_flag_field(groups, "numbers_rows")};
  list.elements = PROTECT(Rf_shallow_duplicate(list.elements));
  Rf_setAttrib(groups, Rf_install("own_elements"), list.elements);
  UNPROTECT(1);
  list.sources = (ck_source *)R_alloc((size_t)list.count, sizeof *list.sources);
  (list.kind == BY_ROWS       ? read_rows
   : list.kind == BY_ELEMENTS ? read_elements
                              : read_slices)(groups, &list);
  SEXP divisors = ckr_field(groups, "divisors");
  ckr_keep_cells(groups, "divisors", divisors);
  for (int32_t i = 0; i < Rf_length(divisors); i++)
    list.sources[i].divisors = REAL_RO(VECTOR_ELT(divisors, i));
  return list;
}

const ck_source *ckr_group_sources(SEXP groups, int32_t *count) {
  const group_list list = read_groups(groups);
  *count = list.count;
  return list.sources;
}

// The names that a group's rows would have if they were cut from the whole.
static SEXP names_of_rows(const group_list *list, const ck_source *source) {
  const bool named = !Rf_isNull(list->names.rows);
  if (!named && !list->numbers_rows)
    return R_NilValue;
  SEXP names = PROTECT(Rf_allocVector(named ? STRSXP : INTSXP, (R_xlen_t)source->rows));
  int *numbers = named ? NULL : INTEGER(names);
  for (int64_t i = 0; i < source->rows; i++)
    if (named)
      SET_STRING_ELT(names, (R_xlen_t)i, STRING_ELT(list->names.rows, source->kept[i]));
    else
      numbers[i] = source->kept[i] + 1;
  names = Rf_coerceVector(names, STRSXP);
  UNPROTECT(1);
  return names;
}

// The caller must protect both.
static ckr_dimnames names_of_group(const group_list *list, int32_t group) {
  if (list->kind == BY_SLICES)
    return list->names;
  if (list->kind == BY_ROWS)
    return (ckr_dimnames){names_of_rows(list, list->sources + group), list->names.columns};
  SEXP element = VECTOR_ELT(list->elements, group);
  ckr_plain plain;
  if (ckr_is_plain(element, &plain)) {
    SEXP columns = PROTECT(ckr_plain_column_names(&plain));
    const ckr_dimnames names = {ckr_plain_row_names(element), columns};
    UNPROTECT(1);
    return names;
  }
  SEXP row_names = ckr_field(element, "row_names");
  return (ckr_dimnames){Rf_xlength(row_names) == list->sources[group].rows ? row_names : R_NilValue,
                        ckr_field(element, "names")};
}

typedef struct {
  ckr_guard *guard;
  ckr_fit_maker maker;
  group_list groups;
  SEXP objects;
  SEXP endings;
  int *k;
  // The fit that is being delivered.
  int32_t group;
  const ck_fit *fit;
} fit_collector;

static SEXP make_fit(void *data) {
  const fit_collector *collector = data;
  const int32_t group = collector->group;
  const ck_fit *fit = collector->fit;
  const ck_source *source = collector->groups.sources + group;
  const size_t k = (size_t)fit->k;
  SEXP object =
      SET_VECTOR_ELT(collector->objects, group,
                     ckr_allocate_fit(&collector->maker, source->rows, source->columns, fit->k));
  const ck_fit arrays = ckr_arrays_of_fit(object);
  memcpy(arrays.centres, fit->centres, k * (size_t)source->columns * sizeof *fit->centres);
  memcpy(arrays.labels, fit->labels, (size_t)source->rows * sizeof *fit->labels);
  memcpy(arrays.sizes, fit->sizes, k * sizeof *fit->sizes);
  memcpy(arrays.withinss, fit->withinss, k * sizeof *fit->withinss);
  const ckr_dimnames names = names_of_group(&collector->groups, group);
  PROTECT(names.rows);
  PROTECT(names.columns);
  ckr_complete_fit(&collector->maker, object, fit, names);
  SET_STRING_ELT(collector->endings, group, ckr_ending_name(&collector->maker, fit->ending));
  collector->k[group] = fit->k;
  UNPROTECT(2);
  return R_NilValue;
}

static int take_fit(void *data, int32_t group, const ck_fit *fit) {
  fit_collector *collector = data;
  collector->group = group;
  collector->fit = fit;
  return ckr_guarded(collector->guard, make_fit, collector);
}

// `options` has a `k` for each group, and NULL or a list of their `starts`. The weights are those
// of the rows in use, group after group.
static ck_fit_request *read_requests(const group_list *groups, ck_input shared, SEXP options) {
  const double *k = ckr_doubles_field(options, "k");
  SEXP starts = ckr_field(options, "starts");
  ckr_keep_cells(options, "starts", starts);
  ck_fit_request *requests = (ck_fit_request *)R_alloc((size_t)groups->count, sizeof *requests);
  for (int32_t i = 0; i < groups->count; i++) {
    SEXP start = Rf_isNull(starts) ? R_NilValue : VECTOR_ELT(starts, i);
    shared.source = groups->sources + i;
    requests[i] = (ck_fit_request){shared, (int32_t)k[i], Rf_isNull(start) ? NULL : REAL_RO(start)};
    shared.weights = shared.weights == NULL ? NULL : shared.weights + shared.source->rows;
  }
  return requests;
}

SEXP ckr_kmeans_by(SEXP input, SEXP options, SEXP resources) {
  const char *names[] = {"fits", "k", "endings", "profile", ""};
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, names));
  ckr_guard guard = {.jump = PROTECT(R_MakeUnwindCont())};
  const ck_kmeans_params params = ckr_read_kmeans_params(input, options);
  ckr_resources resolved;
  ckr_read_resources(resources, &guard, &resolved);
  fit_collector collector = {.guard = &guard, .groups = read_groups(ckr_field(input, "groups"))};
  const int32_t count = collector.groups.count;
  PROTECT(ckr_open_fit_maker(&collector.maker, input, &params, resolved.core.devices > 0));
  collector.objects = ckr_set(result, "fits", Rf_allocVector(VECSXP, count));
  collector.endings = ckr_set(result, "endings", Rf_allocVector(STRSXP, count));
  collector.k = INTEGER(ckr_set(result, "k", Rf_allocVector(INTSXP, count)));
  const ck_fit_request *requests =
      read_requests(&collector.groups, ckr_read_input(input, NULL, &guard), options);

  ck_profile profile = {0};
  ck_error error = {0};
  int32_t failed_group = 0;
  const ck_status status =
      ck_kmeans_by_group(&resolved.core, &params, requests, count,
                         (ck_fit_sink){take_fit, &collector}, &profile, &failed_group, &error);
  ckr_resume(&guard);

  ckr_set(result, "profile", ckr_profile_list(&profile));
  result = PROTECT(status == CK_OK ? result : ckr_failure(status, &error));
  SEXP group_symbol = Rf_install("group");
  if (status != CK_OK)
    Rf_setAttrib(result, group_symbol, Rf_ScalarInteger(failed_group + 1));
  UNPROTECT(4);
  return result;
}
