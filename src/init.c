// Registers the .Call entry points when R loads the library.
#include "core/base/host.h"
#include "cpu/array.h"
#include "r/array/arrays.h"
#include "r/array/handles.h"
#include "r/array/pool.h"
#include "r/array/serialise.h"
#include "r/array/subscripts.h"
#include "r/array/views.h"
#include "r/c_api.h"
#include "r/deviations.h"
#include "r/files.h"
#include "r/groups.h"
#include "r/index.h"
#include "r/kmeans.h"
#include "r/machine.h"
#include "r/memory.h"
#include "r/neighbours.h"
#include "r/plain.h"
#include "r/r_api.h"
#include "r/source.h"
#include "r/testing.h"
#include "r/worker_side.h"

#include <R_ext/Rdynload.h>
#include <R_ext/Visibility.h>

// The cast through void (*)(void) is the one that compilers accept for any function type.
#define ENTRY(name, arguments)                                                                     \
  { #name, (DL_FUNC)(void (*)(void))ckr_##name, arguments }

static const R_CallMethodDef entries[] = {
    // r/kmeans.h
    ENTRY(kmeans, 3),
    ENTRY(predict, 3),
    ENTRY(silhouettes, 3),
    // r/groups.h
    ENTRY(kmeans_by, 3),
    // r/plain.h
    ENTRY(plain_source, 2),
    ENTRY(plain_shapes, 1),
    // r/neighbours.h
    ENTRY(neighbours, 3),
    // r/index.h
    ENTRY(index_handle, 0),
    ENTRY(index_open, 2),
    ENTRY(index_state, 1),
    // r/source.h
    ENTRY(usable_rows, 1),
    ENTRY(read_rows, 1),
    // r/deviations.h
    ENTRY(standard_divisors, 1),
    // r/files.h
    ENTRY(file_layout, 2),
    // r/memory.h
    ENTRY(memory_shortfall, 2),
    // r/machine.h
    ENTRY(gpu_discover, 0),
    ENTRY(gpu_started, 0),
    ENTRY(gpu_multiply, 3),
    ENTRY(gpu_self_test, 2),
    ENTRY(gpu_spare_bytes, 1),
    ENTRY(host_info, 1),
    ENTRY(thread_count, 2),
    ENTRY(limits, 0),
    // r/worker_side.h
    ENTRY(shard_new, 2),
    ENTRY(shard_execute, 3),
    ENTRY(shard_drop, 1),
    // r/array/arrays.h
    ENTRY(array_new, 4),
    ENTRY(array_values, 1),
    ENTRY(array_alike, 2),
    ENTRY(array_map, 4),
    ENTRY(array_reduce, 5),
    ENTRY(array_gemm, 4),
    // r/array/subscripts.h
    ENTRY(array_gather, 2),
    ENTRY(array_scatter, 4),
    ENTRY(array_select, 2),
    ENTRY(is_evenly_spaced, 2),
    // r/array/views.h
    ENTRY(array_layout, 1),
    ENTRY(array_permute, 2),
    ENTRY(array_slice, 4),
    ENTRY(array_reshape, 2),
    ENTRY(array_pointer, 1),
    ENTRY(array_borrow, 5),
    ENTRY(array_overlap, 2),
    // r/array/pool.h
    ENTRY(pool_counts, 1),
    ENTRY(pool_set, 3),
    ENTRY(pool_reclaim, 0),
    ENTRY(pool_trim, 1),
    ENTRY(gpu_synchronize, 1),
    ENTRY(gpu_stop, 0),
    ENTRY(pool_unload, 0),
    // r/testing.h
    ENTRY(failpoint_set, 3),
    ENTRY(live_blocks, 0),
    ENTRY(overflow_counts, 1),
    ENTRY(kernel_names, 1),
    ENTRY(host_free_bytes, 0),
    ENTRY(cgroup_limits, 1),
    {NULL, NULL, 0}};

attribute_visible void R_init_cudakmeans(DllInfo *library);

void R_init_cudakmeans(DllInfo *library) {
  R_registerRoutines(library, NULL, entries, NULL, NULL);
  R_useDynamicSymbols(library, FALSE);
  R_forceSymbols(library, TRUE);
  ck_host_start();
  ck_cpu_use_blas(ckr_blas);
  ckr_register_handles(library);
  ckr_register_serialisation();
  ckr_register_c_api();
}
