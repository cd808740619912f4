// Registers the .Call entry points when R loads the library.
#include "core/base/host.h"
#include "cpu/cpu.h"
#include "r/array/arrays.h"
#include "r/parts.h"
#include "r/room.h"

#include <R_ext/Rdynload.h>
#include <R_ext/Visibility.h>

// The cast through void (*)(void) is the one that compilers accept for any function type.
#define ENTRY(name, arguments)                                                                     \
  { #name, (DL_FUNC)(void (*)(void))ckr_##name, arguments }

static const R_CallMethodDef entries[] = {
    ENTRY(complete_rows, 1),    ENTRY(read_cells, 1),
    ENTRY(read_rows, 1),        ENTRY(file_layout, 2),
    ENTRY(kmeans, 3),           ENTRY(predict, 3),
    ENTRY(neighbours, 3),       ENTRY(gpu_discover, 0),
    ENTRY(gpu_multiply, 3),     ENTRY(gpu_stop, 0),
    ENTRY(host_info, 1),        ENTRY(thread_count, 2),
    ENTRY(gpu_started, 0),      ENTRY(limits, 0),
    ENTRY(kernel_names, 1),     ENTRY(live_blocks, 0),
    ENTRY(array_new, 4),        ENTRY(array_values, 1),
    ENTRY(array_alike, 2),      ENTRY(array_map, 4),
    ENTRY(array_reduce, 5),     ENTRY(array_gather_scatter, 3),
    ENTRY(array_gemm, 4),       ENTRY(array_layout, 1),
    ENTRY(array_permute, 2),    ENTRY(array_slice, 4),
    ENTRY(array_reshape, 2),    ENTRY(array_pointer, 1),
    ENTRY(array_borrow, 5),     ENTRY(pool_counts, 1),
    ENTRY(pool_set, 3),         ENTRY(pool_trim, 1),
    ENTRY(gpu_synchronize, 1),  ENTRY(pool_reclaim, 0),
    ENTRY(array_overlap, 2),    ENTRY(shard_new, 2),
    ENTRY(shard_execute, 3),    ENTRY(shard_drop, 1),
    ENTRY(failpoint_set, 3),    ENTRY(host_free_bytes, 0),
    ENTRY(memory_shortfall, 2), {NULL, NULL, 0}};

attribute_visible void R_init_cudakmeans(DllInfo *library);

void R_init_cudakmeans(DllInfo *library) {
  R_registerRoutines(library, NULL, entries, NULL, NULL);
  R_useDynamicSymbols(library, FALSE);
  R_forceSymbols(library, TRUE);
  ck_host_start();
  ck_cpu_use_blas(ckr_blas);
  ckr_register_handles(library);
  ckr_register_c_api();
}
