// Fits a few cases with each CPU kernel, compares them with a plain loop, and prints a digest of
// all the results' bits for each kernel.
#include "core/backend/backend.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/source.h"
#include "core/distributed/resources.h"
#include "core/kmeans/kmeans.h"
#include "core/kmeans/params.h"
#include "core/kmeans/predict.h"
#include "core/math/float_bits.h"
#include "core/math/rng.h"
#include "cpu/cpu.h"

#include <math.h>
#include <stdio.h>

enum { ROWS = 701, MOST_COLUMNS = 37, MOST_CLUSTERS = 50 };

typedef struct {
  int32_t columns;
  int32_t k;
  double offset; // of every other row; a large one leaves the filter unable to rule centres out
  bool whole;    // whole numbers, which tie
  bool weighted;
  ck_metric metric;
  ck_kmeans_params options;
} example;

static const example examples[] = {
    {.columns = 37, .k = 50, .options = {.finish = CK_FINISH_HARTIGAN}},
    {.columns = 2, .k = 13, .options = {.refine = true}},
    {.columns = 3, .k = 25, .whole = true, .options = {.init = CK_INIT_RANDOM}},
    {.columns = 8, .k = 7, .offset = 1e7, .options = {.init = CK_INIT_AFKMC2, .chain = 20}},
    {.columns = 16, .k = 49, .options = {.yinyang_t = 0.5}},
    {.columns = 5, .k = 9, .weighted = true, .options = {.refine = true}},
    {.columns = 11, .k = 6, .metric = CK_METRIC_COSINE}};

static double cells[MOST_COLUMNS][ROWS];
static double weights[ROWS];

static void make_rows(const example *given) {
  ck_random random = ck_random_stream(1, given->columns);
  for (int32_t i = 0; i < ROWS; i++) {
    weights[i] = given->weighted ? ck_random_uniform(&random) : 1;
    for (int32_t j = 0; j < given->columns; j++) {
      const double value = 6 * ck_random_uniform(&random) - 3;
      cells[j][i] = given->whole ? (int32_t)value : value + given->offset * (i % 2);
    }
  }
}

// Through memory, so that no compiler can fuse it with the addition that follows.
static double square(double value) {
  const volatile double product = value * value;
  return product;
}

static void read_row(const example *given, int32_t i, double *row) {
  double sum = 0;
  for (int32_t j = 0; j < given->columns; j++)
    sum += square(cells[j][i]);
  for (int32_t j = 0; j < given->columns; j++)
    row[j] = given->metric == CK_METRIC_COSINE ? cells[j][i] / sqrt(sum) : cells[j][i];
}

// Labels and distances must be exact, and centres the means but for this loop's own rounding.
static int32_t count_errors(const example *given, const ck_fit *fit, const double *distances) {
  const bool euclidean = given->metric == CK_METRIC_L2;
  double deviations[MOST_CLUSTERS][MOST_COLUMNS] = {{0}};
  int32_t errors = 0;
  for (int32_t i = 0; i < ROWS; i++) {
    double row[MOST_COLUMNS];
    double least = INFINITY;
    int32_t nearest = 0;
    read_row(given, i, row);
    for (int32_t c = 0; c < fit->k; c++) {
      double distance = 0;
      for (int32_t j = 0; j < given->columns; j++)
        distance += square(row[j] - fit->centres[j * fit->k + c]);
      nearest = distance < least ? c : nearest;
      least = fmin(distance, least);
    }
    errors += fit->labels[i] != nearest + 1 || (euclidean && distances[i] != sqrt(least));
    for (int32_t j = 0; j < given->columns; j++)
      deviations[nearest][j] += weights[i] * (row[j] - fit->centres[j * fit->k + nearest]);
  }
  for (int32_t c = 0; euclidean && c < fit->k; c++)
    for (int32_t j = 0; j < given->columns; j++)
      errors += !(fabs(deviations[c][j]) <= ROWS * 0x1p-50 * (6 + given->offset));
  return errors;
}

static void add_to_digest(uint64_t *digest, const double *values, int32_t count) {
  for (int32_t i = 0; i < count; i++)
    *digest = ck_mix(*digest + ck_bits(values[i]));
}

static ck_status open_cpu(const ck_resources *resources, int32_t device, int32_t stream_slot,
                          int32_t threads, ck_backend **backend, ck_error *error) {
  (void)device;
  (void)stream_slot;
  return ck_cpu_open(threads, resources->testing.kernel, backend, error);
}

static ck_status check(const example *given, const char *kernel, uint64_t *digest,
                       ck_error *error) {
  static double centres[MOST_CLUSTERS * MOST_COLUMNS], withinss[MOST_CLUSTERS], distances[ROWS];
  static int32_t labels[ROWS], predicted[ROWS], sizes[MOST_CLUSTERS];
  ck_column columns[MOST_COLUMNS];
  for (int32_t j = 0; j < given->columns; j++)
    columns[j] = (ck_column){cells[j], CK_COLUMN_DOUBLE};
  const ck_part part = {.rows = ROWS, .columns = columns};
  const ck_source source = {.rows = ROWS, .columns = given->columns, .n_parts = 1, .parts = &part};
  const ck_input input = {
      .source = &source, .weights = given->weighted ? weights : NULL, .metric = given->metric};
  ck_kmeans_params options = given->options;
  options.max_updates = 1000;
  options.n_init = 1;
  ck_fit fit = {
      .k = given->k, .centres = centres, .labels = labels, .sizes = sizes, .withinss = withinss};
  ck_profile profile;
  const ck_resources resources = {
      .open = open_cpu, .threads = 2, .testing = {.kernel = kernel, .force_bounds = true}};
  make_rows(given);
  CK_TRY(ck_kmeans(&resources, &input, &options, &fit, 1, &profile, error));
  CK_TRY(ck_predict(&resources, &input, centres, fit.k, predicted, distances, error));
  if (count_errors(given, &fit, distances) > 0 || memcmp(labels, predicted, sizeof labels) != 0)
    return ck_fail(error, CK_ERROR_RUNTIME, "The fit differs from a plain loop's.");
  add_to_digest(digest, centres, fit.k * given->columns);
  add_to_digest(digest, withinss, fit.k);
  add_to_digest(digest, (const double[]){fit.totss, fit.passes}, 2);
  return CK_OK;
}

int main(void) {
  ck_host_start();
  for (int32_t kernel = 0; ck_cpu_kernel_name(kernel) != NULL; kernel++) {
    const char *name = ck_cpu_kernel_name(kernel);
    uint64_t digest = 0;
    for (size_t i = 0; i < sizeof examples / sizeof *examples; i++) {
      ck_error error = {0};
      if (check(&examples[i], name, &digest, &error) != CK_OK) {
        (void)fprintf(stderr, "%s, case %zu: %s\n", name, i + 1, error.message);
        return 1;
      }
    }
    printf("%s %016llx\n", name, (unsigned long long)digest);
  }
  return 0;
}
