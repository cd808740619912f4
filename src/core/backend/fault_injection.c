// Counts events, and wraps a back end's table so that its operations can fail. The back end itself
// stays in place, so the memory that it takes for its own use passes through the wrapper too.
#include "core/backend/fault_injection.h"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/failpoint.h"
#include "core/base/status.h"
#include "core/data/array_args.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/math/cluster_sums.h"
#include "core/math/dtype.h"
#include "core/math/error_bound.h"
#include "core/math/float_bits.h"
#include "core/math/knn_args.h"
#include "core/math/rng.h"
#include "core/math/weighted_sample.h"
#include "core/math/yinyang.h"

typedef struct {
  ck_ops ops;
  const ck_ops *inner;
  ck_arena self;
} wrapper;

static const wrapper *wrapper_of(const ck_backend *backend) {
  return (const wrapper *)backend->ops;
}

static ck_status pass_trap(const ck_backend *backend, ck_event event, const char *name) {
  if (!ck_failpoint_fires(event))
    return CK_OK;
  const ck_status status = event == CK_EVENT_ALLOC  ? CK_ERROR_MEMORY
                           : event == CK_EVENT_COPY ? CK_ERROR_COPY
                                                    : CK_ERROR_RUNTIME;
  return ck_fail(backend->error, status, "A trap made `%s` fail.", name);
}

// Each operation that can fail: its event, its parameters' types, and the macro for that many.
#define OPERATIONS(ONE, TWO, THREE, FOUR, FIVE)                                                    \
  TWO(take, ALLOC, int64_t, void **)                                                               \
  THREE(put, COPY, void *, const void *, int64_t)                                                  \
  THREE(get, COPY, void *, const void *, int64_t)                                                  \
  THREE(load, COPY, const ck_source *, ck_span, ck_matrix)                                         \
  FOUR(compress, COPY, struct ck_scope *, const ck_source *, ck_dtype, ck_matrix *)                \
  THREE(fill, LAUNCH, void *, int, int64_t)                                                        \
  ONE(room, LAUNCH, int64_t *)                                                                     \
  ONE(map, LAUNCH, const ck_map *)                                                                 \
  ONE(reduce, LAUNCH, const ck_reduction *)                                                        \
  ONE(pick, LAUNCH, const ck_gather_args *)                                                        \
  ONE(product, LAUNCH, const ck_gemm_args *)                                                       \
  THREE(survey, LAUNCH, ck_matrix, ck_span, ck_range *)                                            \
  THREE(rescale, LAUNCH, ck_matrix, ck_span, int32_t)                                              \
  THREE(normalise, LAUNCH, ck_matrix, ck_span, int32_t *)                                          \
  THREE(gather, LAUNCH, ck_matrix, ck_span, double *)                                              \
  THREE(transpose, LAUNCH, ck_matrix, int32_t, double *)                                           \
  THREE(prepare, LAUNCH, ck_matrix, ck_frame, ck_span)                                             \
  TWO(aim, LAUNCH, ck_matrix, const int32_t *)                                                     \
  TWO(assign, LAUNCH, ck_span, int32_t *)                                                          \
  THREE(below, LAUNCH, ck_span, const double *, ck_pairs)                                          \
  ONE(drift, LAUNCH, ck_yinyang_bounds)                                                            \
  THREE(reassign, LAUNCH, ck_span, ck_yinyang_bounds, int32_t *)                                   \
  TWO(neighbours, LAUNCH, ck_span, ck_knn_args)                                                    \
  TWO(measure, LAUNCH, ck_paired_args, ck_span)                                                    \
  THREE(accumulate, LAUNCH, ck_update_args, ck_span, ck_cluster_sums)                              \
  FOUR(merge, LAUNCH, const int64_t *, int64_t, int64_t, int64_t *)                                \
  TWO(means, LAUNCH, ck_cluster_sums, double *)                                                    \
  ONE(farthest, LAUNCH, ck_farthest_args)                                                          \
  FIVE(draw, LAUNCH, ck_sampler, ck_random, int64_t, int32_t *, double *)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and lists
#define DEFINE(name, event, arguments, ...)                                                        \
  static ck_status trapped_##name(ck_backend *backend, __VA_ARGS__) {                              \
    CK_TRY(pass_trap(backend, CK_EVENT_##event, #name));                                           \
    return wrapper_of(backend)->inner->name arguments;                                             \
  }
#define DEFINE_1(name, event, A) DEFINE(name, event, (backend, a), A a)
#define DEFINE_2(name, event, A, B) DEFINE(name, event, (backend, a, b), A a, B b)
#define DEFINE_3(name, event, A, B, C) DEFINE(name, event, (backend, a, b, c), A a, B b, C c)
#define DEFINE_4(name, event, A, B, C, D)                                                          \
  DEFINE(name, event, (backend, a, b, c, d), A a, B b, C c, D d)
#define DEFINE_5(name, event, A, B, C, D, E)                                                       \
  DEFINE(name, event, (backend, a, b, c, d, e), A a, B b, C c, D d, E e)
// NOLINTEND(bugprone-macro-parentheses)

OPERATIONS(DEFINE_1, DEFINE_2, DEFINE_3, DEFINE_4, DEFINE_5)

static void close_wrapped(ck_backend *backend) {
  ck_arena self = wrapper_of(backend)->self;
  wrapper_of(backend)->inner->close(backend);
  ck_arena_release(&self);
}

ck_status ck_inject_faults(ck_backend **backend) {
  if (!ck_failpoint_watches(CK_EVENT_ALLOC | CK_EVENT_COPY | CK_EVENT_LAUNCH))
    return CK_OK;
  ck_arena self = {0};
  wrapper *made = ck_arena_alloc(&self, 1, sizeof *made);
  if (made == NULL) {
    const ck_status status = ck_arena_check(&self, (*backend)->error);
    ck_backend_close(*backend);
    *backend = NULL;
    return status;
  }
  *made = (wrapper){*(*backend)->ops, (*backend)->ops, self};
  made->ops.close = close_wrapped;
#define REPLACE(name, ...) made->ops.name = made->ops.name == NULL ? NULL : trapped_##name;
  OPERATIONS(REPLACE, REPLACE, REPLACE, REPLACE, REPLACE)
  (*backend)->ops = &made->ops;
  return CK_OK;
}
