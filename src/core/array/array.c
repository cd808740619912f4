// Turns operations on views into a back end's operations, with a copy only where one is needed.
#include "core/array/array.h"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/hooks.h"
#include "core/base/status.h"
#include "core/data/array_args.h"
#include "core/data/view.h"
#include "core/math/dtype.h"
#include "core/math/operators.h"

// An upload that changes the type passes through this many cells at a time.
enum { STAGED_CELLS = 1 << 24 };

#define SECONDS_BETWEEN_POLLS 0.1

ck_status ck_array_require_memory(ck_backend *backend, int64_t bytes) {
  int64_t available = INT64_MAX;
  if (backend->ops->array.on_host && bytes >= CK_LEAST_CHECKED_BYTES)
    CK_TRY(backend->ops->memory.free_bytes(backend, &available));
  if (bytes <= available)
    return CK_OK;
  return ck_fail(backend->error, CK_ERROR_MEMORY,
                 "The host has too little memory: this needs %.1f GB, and %.1f GB are available. "
                 "Remove other objects, or work on a part of the array at a time.",
                 (double)bytes / 1e9, (double)available / 1e9);
}

ck_status ck_array_wait(ck_backend *backend) {
  for (bool finished = false; !finished;) {
    CK_TRY(ck_poll_hooks(backend->hooks, backend->error));
    CK_TRY(backend->ops->array.wait_for(backend, SECONDS_BETWEEN_POLLS, &finished));
  }
  return CK_OK;
}

// How many bytes are copied or filled between two polls. A transfer to or from a GPU is a pipeline,
// which a short block would not fill.
static int64_t block_bytes(const ck_backend *backend) {
  return backend->ops->array.on_host ? 1 << 22 : 1 << 28;
}

static ck_status copy_in_blocks(ck_backend *backend,
                                ck_status (*copy)(ck_backend *, void *, const void *, int64_t),
                                void *to, const void *from, int64_t bytes) {
  const int64_t block = block_bytes(backend);
  for (int64_t done = 0; done < bytes; done += block) {
    CK_TRY(done == 0 ? CK_OK : ck_poll_hooks(backend->hooks, backend->error));
    CK_TRY(
        copy(backend, (char *)to + done, (const char *)from + done, ck_min(block, bytes - done)));
  }
  return CK_OK;
}

ck_status ck_array_clear(ck_backend *backend, const ck_view *view) {
  const int64_t bytes = ck_view_count(view) * ck_dtype_size(view->type);
  const int64_t block = block_bytes(backend);
  for (int64_t done = 0; done < bytes; done += block) {
    CK_TRY(done == 0 ? CK_OK : ck_poll_hooks(backend->hooks, backend->error));
    CK_TRY(backend->ops->memory.fill(backend, (char *)view->data + done, 0,
                                     ck_min(block, bytes - done)));
  }
  return CK_OK;
}

static ck_operand result_of(const ck_backend *backend, const ck_view *view) {
  ck_operand result = ck_operand_of(view);
  if (backend->overflowed != NULL)
    result.overflowed = backend->overflowed + view->type;
  return result;
}

ck_status ck_array_scratch(ck_scope *scope, const ck_view *like, ck_dtype type, ck_view *scratch) {
  CK_TRY(ck_array_require_memory(scope->backend, ck_view_count(like) * ck_dtype_size(type)));
  void *data = ck_scope_alloc(scope, ck_view_count(like), (size_t)ck_dtype_size(type));
  *scratch = ck_view_dense(data, type, like->rank, like->dim);
  return ck_scope_check(scope);
}

// The views are the result and the two operands, all of one shape.
static ck_status run_map(ck_backend *backend, ck_operator op, const ck_view *views) {
  const ck_map args = {op, ck_loop_over(views, 3), result_of(backend, views),
                       ck_operand_of(views + 1), ck_operand_of(views + 2)};
  return args.loop.count == 0 ? CK_OK : backend->ops->array.map(backend, &args);
}

ck_status ck_array_dense_copy(ck_scope *scope, const ck_view *view, ck_dtype type, ck_view *copy) {
  ck_view views[] = {*view, *view, ck_view_constant(0)};
  CK_TRY(ck_array_scratch(scope, view, type, views));
  *copy = views[0];
  return run_map(scope->backend, CK_OP_COPY, views);
}

// Whether two views of one shape have each cell at the same address, so that a map can work in
// place.
static bool same_cells(const ck_view *a, const ck_view *b) {
  bool same = a->data == b->data && a->type == b->type;
  for (int32_t axis = 0; axis < a->rank; axis++)
    same = same && (a->dim[axis] == 1 || a->stride[axis] == b->stride[axis]);
  return same;
}

static ck_status broadcast_copy(ck_scope *scope, const ck_view *view, const ck_view *shape,
                                ck_view *broadcast) {
  ck_view copy;
  CK_TRY(ck_array_dense_copy(scope, view, view->type, &copy));
  return ck_broadcast_to(&copy, shape, broadcast, scope->backend->error);
}

ck_status ck_array_map(ck_scope *scope, ck_operator op, const ck_view *a, const ck_view *b,
                       const ck_view *out) {
  ck_view views[] = {*out, *a, *b};
  CK_TRY(ck_view_check_writable(out, scope->backend->error));
  for (int v = 1; v < 3; v++) {
    const ck_view *operand = v == 1 ? a : b;
    CK_TRY(ck_broadcast_to(operand, out, views + v, scope->backend->error));
    if (ck_views_overlap(operand, out) && !same_cells(views + v, out))
      CK_TRY(broadcast_copy(scope, operand, out, views + v));
  }
  return run_map(scope->backend, op, views);
}

ck_status ck_array_copy(ck_scope *scope, const ck_view *from, const ck_view *to) {
  const ck_view unused = ck_view_constant(0);
  return ck_array_map(scope, CK_OP_COPY, from, &unused, to);
}

ck_status ck_array_upload(ck_scope *scope, const void *host, ck_dtype host_type,
                          const ck_view *to) {
  ck_backend *backend = scope->backend;
  const int64_t count = ck_view_count(to);
  const int64_t size = ck_dtype_size(host_type);
  if (count == 0)
    return CK_OK;
  if (to->type == host_type && ck_view_is_dense(to))
    return copy_in_blocks(backend, backend->ops->memory.upload, to->data, host, count * size);
  ck_view staged = ck_view_dense((void *)host, host_type, to->rank, to->dim);
  if (backend->ops->array.on_host)
    return ck_array_copy(scope, &staged, to);
  if (!ck_view_is_dense(to)) {
    CK_TRY(ck_array_scratch(scope, to, host_type, &staged));
    CK_TRY(copy_in_blocks(backend, backend->ops->memory.upload, staged.data, host, count * size));
    return ck_array_copy(scope, &staged, to);
  }
  const ck_view cells = ck_view_dense(to->data, to->type, 1, &count);
  for (int64_t first = 0; first < count; first += STAGED_CELLS) {
    const ck_view run = ck_view_slice(&cells, 0, first, ck_min(STAGED_CELLS, count - first), 1);
    CK_TRY(first == 0 ? ck_array_scratch(scope, &run, host_type, &staged)
                      : ck_poll_hooks(backend->hooks, backend->error));
    staged.dim[0] = run.dim[0];
    CK_TRY(backend->ops->memory.upload(backend, staged.data, (const char *)host + first * size,
                                       run.dim[0] * size));
    CK_TRY(ck_array_copy(scope, &staged, &run));
  }
  return CK_OK;
}

ck_status ck_array_download(ck_scope *scope, const ck_view *from, ck_dtype host_type, void *host) {
  ck_backend *backend = scope->backend;
  ck_view dense = *from;
  if (from->type != host_type || !ck_view_is_dense(from)) {
    const ck_view to = ck_view_dense(host, host_type, from->rank, from->dim);
    if (backend->ops->array.on_host)
      return ck_array_copy(scope, from, &to);
    CK_TRY(ck_array_dense_copy(scope, from, host_type, &dense));
  }
  CK_TRY(ck_array_wait(backend));
  return copy_in_blocks(backend, backend->ops->memory.download, host, dense.data,
                        ck_view_count(from) * ck_dtype_size(host_type));
}

// A back end folds one evenly spaced run of cells for each result. If the folded axes do not merge
// into one such run, the longest is folded first, into a small dense array of doubles, and that is
// reduced in turn.
ck_status ck_array_reduce(ck_scope *scope, ck_operator op, bool skip_na, const ck_view *in,
                          const ck_view *out) {
  if (ck_view_count(in) == 0) {
    const ck_view start = ck_view_constant(ck_fold_start(op));
    return ck_array_copy(scope, &start, out);
  }
  ck_view folded = *in;
  ck_view views[] = {*in, *out};
  int32_t longest = 0;
  for (int32_t axis = 0; axis < in->rank; axis++) {
    folded.dim[axis] = out->dim[axis] == 1 ? in->dim[axis] : 1;
    views[0].dim[axis] = out->dim[axis];
    longest = folded.dim[axis] > folded.dim[longest] ? axis : longest;
  }
  const ck_loop runs = ck_loop_over(&folded, 1);
  ck_reduction args = {
      .op = op, .skip_na = skip_na, .length = runs.count, .step = runs.stride[0][0]};
  if (runs.rank > 1) {
    args.length = in->dim[longest];
    args.step = in->stride[longest];
    views[0] = ck_view_slice(in, longest, 0, 1, 1);
    CK_TRY(ck_array_scratch(scope, views, CK_DTYPE_DOUBLE, views + 1));
  }
  args.loop = ck_loop_over(views, 2);
  args.in = ck_operand_of(views);
  args.out = result_of(scope->backend, views + 1);
  CK_TRY(scope->backend->ops->array.reduce(scope->backend, &args));
  return runs.rank > 1 ? ck_array_reduce(scope, op, false, views + 1, out) : CK_OK;
}

// Completes `args`, which has its lists or positions, for a gather into `plain` or a scatter from
// it. `shape` has the data and strides of `args->whole`, and the extents of the selection.
static ck_status run_gather_scatter(ck_scope *scope, ck_gather_args *args, const ck_view *shape,
                                    const ck_view *plain) {
  ck_backend *backend = scope->backend;
  ck_view broadcast = *plain;
  if (args->scatter) {
    CK_TRY(ck_view_check_writable(&args->whole, backend->error));
    CK_TRY(ck_broadcast_to(plain, shape, &broadcast, backend->error));
    if (ck_views_overlap(plain, &args->whole))
      CK_TRY(broadcast_copy(scope, plain, shape, &broadcast));
  }
  args->plain = ck_operand_of(&broadcast);
  args->listed = result_of(backend, shape);
  args->loop = (ck_loop){.count = ck_view_count(shape), .rank = shape->rank};
  for (int32_t axis = 0; axis < shape->rank; axis++) {
    args->loop.dim[axis] = shape->dim[axis];
    args->loop.stride[0][axis] = broadcast.stride[axis];
    args->loop.stride[1][axis] = shape->stride[axis];
  }
  return args->loop.count == 0 ? CK_OK : backend->ops->array.gather_scatter(backend, args);
}

static ck_status run_on_offsets(ck_scope *scope, const ck_selection *selection,
                                const ck_view *plain, bool scatter) {
  const ck_view *shape = &selection->shape;
  ck_gather_args args = {.whole = *selection->whole, .scatter = scatter};
  for (int32_t axis = 0; axis < shape->rank; axis++) {
    if (selection->lists[axis] == NULL || shape->dim[axis] == 0)
      continue;
    int64_t *list = CK_ALLOC(scope, int64_t, shape->dim[axis]);
    CK_TRY(ck_scope_check(scope));
    CK_TRY(scope->backend->ops->memory.upload(scope->backend, list, selection->lists[axis],
                                              CK_BYTES(list, shape->dim[axis])));
    args.lists[axis] = list;
  }
  return run_gather_scatter(scope, &args, shape, plain);
}

ck_status ck_array_gather(ck_scope *scope, const ck_selection *from, const ck_view *out) {
  return run_on_offsets(scope, from, out, false);
}

ck_status ck_array_scatter(ck_scope *scope, const ck_view *value, const ck_selection *to) {
  return run_on_offsets(scope, to, value, true);
}

static ck_status run_on_positions(ck_scope *scope, const ck_subscripts *subscripts,
                                  const ck_view *plain, bool scatter) {
  const ck_view *whole = subscripts->whole;
  const int32_t rank = subscripts->shape.rank;
  ck_gather_args args = {
      .whole = *whole, .scatter = scatter, .repeats = scatter && subscripts->repeats};
  ck_view shape = *whole;
  shape.rank = rank;
  for (int32_t axis = 0; axis < rank; axis++) {
    shape.dim[axis] = subscripts->shape.dim[axis];
    args.positions[axis] = subscripts->positions[axis];
    args.extents[axis] = (double)(rank == 1 ? ck_view_count(whole) : whole->dim[axis]);
  }
  return run_gather_scatter(scope, &args, &shape, plain);
}

ck_status ck_array_read_at(ck_scope *scope, const ck_subscripts *from, const ck_view *out) {
  return run_on_positions(scope, from, out, false);
}

ck_status ck_array_write_at(ck_scope *scope, const ck_view *value, const ck_subscripts *to) {
  return run_on_positions(scope, to, value, true);
}

ck_status ck_array_select(ck_backend *backend, const ck_view *mask, const ck_view *positions) {
  const ck_select_args args = {mask->data, ck_view_count(mask), positions->data};
  return ck_view_count(positions) == 0 ? CK_OK : backend->ops->array.select(backend, &args);
}
