// Registers the .Call entry points when R loads the library.
#include "r/glue.h"

#include "core/host.h"

#include <R_ext/Rdynload.h>
#include <R_ext/Visibility.h>

// The cast through void (*)(void) is the one that compilers accept for any function type.
#define ENTRY(name, arguments)                                                                     \
  { #name, (DL_FUNC)(void (*)(void))ckr_##name, arguments }

static const R_CallMethodDef entries[] = {
    ENTRY(complete_rows, 1), ENTRY(read_cells, 1),   ENTRY(kmeans, 3),       ENTRY(predict, 3),
    ENTRY(neighbours, 3),    ENTRY(gpu_survey, 0),   ENTRY(gpu_multiply, 3), ENTRY(gpu_stop, 0),
    ENTRY(host_survey, 1),   ENTRY(thread_count, 2), ENTRY(limits, 0),       ENTRY(kernel_names, 1),
    ENTRY(live_blocks, 0),   ENTRY(gpu_started, 0),  {NULL, NULL, 0}};

attribute_visible void R_init_cudakmeans(DllInfo *library);

void R_init_cudakmeans(DllInfo *library) {
  R_registerRoutines(library, NULL, entries, NULL, NULL);
  R_useDynamicSymbols(library, FALSE);
  R_forceSymbols(library, TRUE);
  ck_host_start();
}
