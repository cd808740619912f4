// What every call into core starts from: the rows with their metric, and the back end to run on.
#include "glue.h"

#include "../cpu/cpu.h"
#include "../cuda/gpu.h"

ck_input ckr_read_input(SEXP input, const ck_source *source, ckr_guard *guard) {
  static const char *const metrics[] = {[CK_METRIC_L2] = "L2", [CK_METRIC_COSINE] = "cos", NULL};
  static const char *const types[] = {
      [CK_CELL_DOUBLE] = "double", [CK_CELL_SINGLE] = "single", [CK_CELL_HALF] = "half", NULL};
  return (ck_input){.source = source,
                    .weights = ckr_doubles_field(input, "weights"),
                    .metric = (ck_metric)ckr_choice_field(input, "metric", metrics),
                    .precision = (ck_cell)ckr_choice_field(input, "precision", types),
                    .hooks = ckr_hooks(guard, ckr_flag_field(input, "print_passes"))};
}

ckr_engine ckr_read_engine(SEXP engine) {
  return (ckr_engine){.gpu = ckr_int_field(engine, "gpu"),
                      .threads = ckr_int_field(engine, "threads"),
                      .kernel = ckr_string_field(engine, "kernel")};
}

ck_status ckr_open_backend(ckr_engine engine, ck_backend **backend, ck_error *error) {
  if (engine.gpu == 0)
    return ck_cpu_open(engine.threads, engine.kernel, backend, error);
  return ck_gpu_open(engine.gpu - 1, 0, engine.threads, engine.kernel, backend, error);
}
