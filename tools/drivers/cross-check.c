// Runs fits, predictions and searches, and compares them with a plain loop. Each CPU kernel must
// then give the same bits. It prints a digest of all the results' bits for each kernel.
//
// The cases are a few chosen fits, the edges of the 8-bit filter, and as many random ones as its
// argument says. Without an argument it only lists the kernels.
#include "core/backend/backend.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/base/test_settings.h"
#include "core/data/input.h"
#include "core/data/source.h"
#include "core/distributed/resources.h"
#include "core/kmeans/kmeans.h"
#include "core/kmeans/params.h"
#include "core/kmeans/predict.h"
#include "core/math/float_bits.h"
#include "core/math/int8_bound.h"
#include "core/math/rng.h"
#include "core/neighbours/neighbours.h"
#include "core/neighbours/params.h"
#include "cpu/cpu.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT(array) ((int32_t)(sizeof(array) / sizeof *(array)))

enum { MOST_KERNELS = 16 };

typedef enum { FIT, PREDICTION, SEARCH } call_kind;

typedef enum {
  // Drawn cases take one of these.
  NOISE,
  GROUPS,
  WHOLE, // whole numbers, which tie
  ZEROS_AND_ONES,
  HEAVY_TAILS,
  MIXED_SCALES,
  NEAR_COPIES, // of three rows
  CLAMPED,
  TWO_SITES, // so far apart that the filter cannot rule centres out
  DRAWN_PATTERNS,
  // These are the edges of tests/testthat/helper-edges.R, and the cells with the largest sums.
  EDGE_OF_63_LEVELS,
  EDGE_OF_127_LEVELS,
  EDGE_OF_CENTRES,
  LARGEST_LEVELS
} pattern_kind;

// The first k rows are the centres of a prediction, or the samples of a search for the other rows.
typedef struct {
  int32_t rows;
  int32_t columns;
  int32_t k;
  pattern_kind pattern;
  call_kind call;
  int32_t neighbours;
  bool weighted;
  ck_metric metric;
  ck_kmeans_params options;
} example;

static const example chosen_fits[] = {
    {701, 37, 50, .options = {.finish = CK_FINISH_HARTIGAN}},
    {701, 2, 13, .options = {.refine = true}},
    {701, 3, 25, WHOLE, .options = {.init = CK_INIT_RANDOM}},
    {701, 8, 7, TWO_SITES, .options = {.init = CK_INIT_AFKMC2, .chain = 20}},
    {701, 16, 49, .options = {.yinyang_t = 0.5}},
    {701, 5, 9, .weighted = true, .options = {.refine = true}},
    {701, 11, 6, .metric = CK_METRIC_COSINE}};

// An example with its data. Matrices are stored by column.
typedef struct {
  example given;
  ck_arena memory;
  double *cells;
  double *weights;
  double *centres;   // the first k rows
  double *centroids; // two, for the clusters of a search
  ck_part part;
  ck_source source;
  ck_input input;
} test_case;

// For each row, or each query and rank, an index from 1 and a distance. A fit has its centres too.
typedef struct {
  int64_t count;
  int32_t *index;
  double *distances;
  ck_fit fit;
} result;

// ---- The cases ----

static void *allocate(test_case *test, int64_t count, size_t size) {
  void *memory = ck_arena_zeros(&test->memory, count, size);
  if (memory == NULL)
    abort();
  return memory;
}

static int32_t below(ck_random *random, int64_t end) {
  return (int32_t)(ck_random_bits(random) % (uint64_t)end);
}

// A size next to one at which a kernel ends a step, vector, tile, panel, batch or slice.
static int32_t draw_size(ck_random *random, int64_t most) {
  static const int32_t ends[] = {2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 288, 512, 1152};
  int32_t count = 1;
  while (count < COUNT(ends) && ends[count] <= most)
    count++;
  const int32_t end = ends[below(random, count)];
  return end - 1 + below(random, 3);
}

// The sizes share a budget of work, since an emulator is slow. A fit of few columns might lack
// distinct rows in the patterns that repeat.
static example draw_example(int32_t number) {
  enum { BUDGET = 1 << 18 };
  ck_random random = ck_random_stream(2, number);
  example drawn = {.call = (call_kind)(number % 3)};
  drawn.k = draw_size(&random, drawn.call == FIT ? 128 : BUDGET);
  drawn.columns = draw_size(&random, BUDGET / 32 / drawn.k);
  drawn.rows = drawn.k + draw_size(&random, BUDGET / drawn.k / drawn.columns);
  drawn.pattern = (pattern_kind)below(&random, DRAWN_PATTERNS);
  drawn.neighbours = 1 + below(&random, ck_min(drawn.k, 5));
  if (drawn.call == FIT && drawn.columns < 32 &&
      (drawn.pattern == WHOLE || drawn.pattern == ZEROS_AND_ONES))
    drawn.pattern = GROUPS;
  drawn.options.max_updates = 4;
  drawn.options.yinyang_t = 0.5 * below(&random, 2);
  drawn.options.finish = below(&random, 2) == 0 ? CK_FINISH_NONE : CK_FINISH_HARTIGAN;
  return drawn;
}

// In [-3, 3), and the same for the same arguments.
static double noise(const example *given, int32_t i, int32_t j) {
  ck_random random = ck_random_stream((uint64_t)given->rows << 32 | (uint32_t)i, j);
  return 6 * ck_random_uniform(&random) - 3;
}

// The centres are the rival, the nearest and others. Three rows in four after them are zeros, which
// keeps the frame's origin at 0. A search takes its frame from the centres, so there the others are
// zeros.
static double edge_cell(const example *given, int32_t i, int32_t j) {
  static const double halves[] = {1.5, 2.5, 1.5, 0.5};
  const double sign = j % 2 == 0 ? 1 : -1;
  if (i >= given->k ? i % 4 != 0 : i >= 2 && given->call == SEARCH)
    return 0;
  if (given->pattern == EDGE_OF_CENTRES) {
    if (i >= given->k)
      return j == 0 ? 0 : 16;
    return j == 0 ? 127 : (i == 0 ? 12.5 + 0x1p-6 - 0x1p-10 : (i == 1 ? 19.5 - 0x1p-6 : 25));
  }
  if (i >= given->k)
    return j > 0 ? halves[(j - 1) % 4] : (given->pattern == EDGE_OF_63_LEVELS ? 63 : 127);
  return j == 0 ? 0 : 16 * (i == 0 ? -sign : (i == 1 ? sign * (1 - 0x1p-16) : -1));
}

// Four centres, the same four rows, and zeros. Every cell of the first two has one sign.
static double largest_cell(int32_t i, int32_t j) {
  return i >= 8 ? 0 : (i % 2 == 0 ? 1 : -1) * (i % 4 >= 2 && j % 4 == 0 ? -1 : 1);
}

static double cell(const example *given, int32_t i, int32_t j) {
  const double value = noise(given, i, j);
  switch (given->pattern) {
  case GROUPS:
    return value + 2 * noise(given, -1 - i % 7, j);
  case WHOLE:
    return (int32_t)value;
  case ZEROS_AND_ONES:
    return value > 0;
  case HEAVY_TAILS:
    return 1 / value;
  case MIXED_SCALES:
    return ldexp(value, 3 * (j % 7));
  case NEAR_COPIES:
    return noise(given, -1 - i % 3, j) + ldexp(value, -4 - given->rows % 20);
  case CLAMPED:
    return j == 0 && i % 61 == 7 ? 1e15 * value : value;
  case TWO_SITES:
    return value + 1e7 * (i % 2);
  case EDGE_OF_63_LEVELS:
  case EDGE_OF_127_LEVELS:
  case EDGE_OF_CENTRES:
    return edge_cell(given, i, j);
  case LARGEST_LEVELS:
    return largest_cell(i, j);
  default:
    return value;
  }
}

// A search uses 8 bits only once its queries have neighbours. At an edge, the centroids put the
// queries in the cluster of the first sample, which is scanned first, and the second in the other.
static void open_case(test_case *test, example given) {
  *test = (test_case){.given = given};
  const int64_t rows = given.rows;
  ck_column *columns = allocate(test, given.columns, sizeof *columns);
  test->cells = allocate(test, rows * given.columns, sizeof(double));
  test->weights = allocate(test, rows, sizeof(double));
  test->centres = allocate(test, (int64_t)given.k * given.columns, sizeof(double));
  test->centroids = allocate(test, 2 * (int64_t)given.columns, sizeof(double));
  for (int32_t i = 0; i < rows; i++)
    test->weights[i] = given.weighted ? 3 + noise(&given, i, -1) : 1;
  for (int64_t j = 0; j < given.columns; j++) {
    double *column = test->cells + j * rows;
    for (int32_t i = 0; i < rows; i++)
      column[i] = cell(&given, i, (int32_t)j);
    columns[j] = (ck_column){column, CK_COLUMN_DOUBLE};
    memcpy(test->centres + j * given.k, column, (size_t)given.k * sizeof *column);
    test->centroids[2 * j] = column[0];
    test->centroids[2 * j + 1] = column[1] + (column[1] - column[0]) / 2;
  }
  test->part = (ck_part){.rows = rows, .columns = columns};
  test->source =
      (ck_source){.rows = rows, .columns = given.columns, .n_parts = 1, .parts = &test->part};
  test->input = (ck_input){.source = &test->source,
                           .weights = given.weighted ? test->weights : NULL,
                           .metric = given.metric};
}

// ---- The calls ----

static ck_status open_cpu(const ck_resources *resources, int32_t device, int32_t stream_slot,
                          int32_t threads, ck_backend **backend, ck_error *error) {
  (void)device;
  (void)stream_slot;
  return ck_cpu_open(threads, resources->testing.kernel, backend, error);
}

static ck_status fit(test_case *test, const ck_resources *resources, result *out, ck_error *error) {
  const example *given = &test->given;
  ck_kmeans_params options = given->options;
  options.max_updates = options.max_updates > 0 ? options.max_updates : 1000;
  options.n_init = 1;
  out->fit = (ck_fit){.k = given->k,
                      .centres = allocate(test, (int64_t)given->k * given->columns, sizeof(double)),
                      .labels = allocate(test, given->rows, sizeof(int32_t)),
                      .sizes = allocate(test, given->k, sizeof(int32_t)),
                      .withinss = allocate(test, given->k, sizeof(double))};
  ck_profile profile;
  ck_resources batching = *resources;
  batching.testing.batching = CK_BATCH_ALWAYS;
  const size_t bytes = (size_t)given->k * (size_t)given->columns * sizeof(double);
  CK_TRY(ck_kmeans(&batching, &test->input, &options, &out->fit, 1, &profile, error));
  const void *in_batch = memcpy(allocate(test, 1, bytes), out->fit.centres, bytes);
  CK_TRY(ck_kmeans(resources, &test->input, &options, &out->fit, 1, &profile, error));
  if (memcmp(out->fit.centres, in_batch, bytes) != 0)
    return ck_fail(error, CK_ERROR_RUNTIME, "A batch gives other centres than shards do.");
  CK_TRY(ck_predict(resources, &test->input, out->fit.centres, given->k, out->index, out->distances,
                    error));
  if (memcmp(out->fit.labels, out->index, (size_t)given->rows * sizeof *out->index) != 0)
    return ck_fail(error, CK_ERROR_RUNTIME, "The fit's labels are not those that it predicts.");
  return CK_OK;
}

static ck_status run(test_case *test, const char *kernel, result *out, ck_error *error) {
  const example *given = &test->given;
  const ck_resources resources = {
      .open = open_cpu, .threads = 2, .testing = {.kernel = kernel, .force_bounds = true}};
  const int64_t count =
      given->call == SEARCH ? (int64_t)(given->rows - given->k) * given->neighbours : given->rows;
  *out = (result){.count = count,
                  .index = allocate(test, count, sizeof(int32_t)),
                  .distances = allocate(test, count, sizeof(double))};
  if (given->call == FIT)
    return fit(test, &resources, out, error);
  if (given->call == PREDICTION)
    return ck_predict(&resources, &test->input, test->centres, given->k, out->index, out->distances,
                      error);
  const ck_source samples = ck_source_slice(&test->source, 0, given->k);
  const ck_source queries = ck_source_slice(&test->source, given->k, given->rows - given->k);
  const ck_input input = {.source = &samples, .metric = given->metric};
  const ck_knn_params request = {.queries = &queries,
                                 .clusters = {.count = 2, .centroids = test->centroids},
                                 .k = given->neighbours,
                                 .index = out->index,
                                 .distances = out->distances};
  ck_knn_profile profile;
  return ck_find_neighbours(&resources, &input, &request, &profile, error);
}

// ---- The plain loop ----

// Through memory, so that no compiler can fuse it with the addition that follows.
static double square(double value) {
  const volatile double product = value * value;
  return product;
}

// The reference distances from a row to each centre.
static void measure(const test_case *test, int64_t i, const double *centres, double *distances) {
  const example *given = &test->given;
  const bool cosine = given->metric == CK_METRIC_COSINE;
  double sum = 0;
  for (int64_t j = 0; cosine && j < given->columns; j++)
    sum += square(test->cells[j * given->rows + i]);
  memset(distances, 0, (size_t)given->k * sizeof *distances);
  for (int64_t j = 0; j < given->columns; j++) {
    const double value = test->cells[j * given->rows + i] / (cosine ? sqrt(sum) : 1);
    for (int32_t c = 0; c < given->k; c++)
      distances[c] += square(value - centres[j * given->k + c]);
  }
}

static int64_t count_wrong_indices(test_case *test, const result *found) {
  const example *given = &test->given;
  const int64_t first = given->call == SEARCH ? given->k : 0;
  const int64_t queries = given->rows - first;
  double *distances = allocate(test, given->k, sizeof *distances);
  int64_t errors = 0;
  for (int64_t query = 0; query < queries; query++) {
    measure(test, first + query, given->call == FIT ? found->fit.centres : test->centres,
            distances);
    for (int64_t at = query; at < found->count; at += queries) {
      int32_t nearest = 0;
      for (int32_t c = 1; c < given->k; c++)
        nearest = distances[c] < distances[nearest] ? c : nearest;
      errors += found->index[at] != nearest + 1 ||
                (given->metric == CK_METRIC_L2 && found->distances[at] != sqrt(distances[nearest]));
      distances[nearest] = INFINITY;
    }
  }
  return errors;
}

// At a fixed point the centres must be the means, but for this loop's own rounding.
static int64_t count_wrong_means(test_case *test, const ck_fit *found) {
  const example *given = &test->given;
  if (given->call != FIT || given->metric != CK_METRIC_L2 || found->moved_share > 0)
    return 0;
  int64_t errors = 0;
  for (int64_t j = 0; j < given->columns; j++) {
    double *deviations = allocate(test, given->k, sizeof *deviations);
    double *sizes = allocate(test, given->k, sizeof *sizes);
    for (int32_t i = 0; i < given->rows; i++) {
      const int32_t c = found->labels[i] - 1;
      const double value = test->cells[j * given->rows + i];
      deviations[c] += test->weights[i] * (value - found->centres[j * given->k + c]);
      sizes[c] += test->weights[i] * fabs(value);
    }
    for (int32_t c = 0; c < given->k; c++)
      errors += !(fabs(deviations[c]) <= 0x1p-46 * sizes[c]);
  }
  return errors;
}

// ---- Comparing the kernels ----

static void add_to_digest(uint64_t *digest, const double *values, int64_t count) {
  for (int64_t i = 0; i < count; i++)
    *digest = ck_mix(*digest + ck_bits(values[i]));
}

// Angles are left out, since each system's arcsine rounds in its own way.
static uint64_t digest_of(const example *given, const result *found) {
  uint64_t digest = 0;
  for (int64_t i = 0; i < found->count; i++)
    digest = ck_mix(digest + (uint64_t)found->index[i]);
  add_to_digest(&digest, found->distances, given->metric == CK_METRIC_L2 ? found->count : 0);
  add_to_digest(&digest, found->fit.centres, (int64_t)found->fit.k * given->columns);
  add_to_digest(&digest, found->fit.withinss, found->fit.k);
  add_to_digest(&digest, (const double[]){found->fit.totss, found->fit.passes}, 2);
  return digest;
}

static void require(bool holds, const example *given, const char *kernel, const char *problem) {
  static const char *const calls[] = {"fit", "prediction", "search"};
  if (holds)
    return;
  (void)fprintf(stderr, "%s, a %s of %d x %d cells in pattern %d with k = %d: %s\n",
                kernel == NULL ? "No kernel named" : kernel, calls[given->call], (int)given->rows,
                (int)given->columns, (int)given->pattern, (int)given->k, problem);
  exit(1);
}

// The plain loop checks the result with no kernel named, where the back end decides on 8 bits.
static void check(example given, uint64_t *digests) {
  test_case test;
  result found;
  ck_error error = {0};
  open_case(&test, given);
  require(run(&test, NULL, &found, &error) == CK_OK, &given, NULL, error.message);
  require(count_wrong_indices(&test, &found) + count_wrong_means(&test, &found.fit) == 0, &given,
          NULL, "The result differs from a plain loop's.");
  const uint64_t expected = digest_of(&given, &found);
  for (int32_t kernel = 0; ck_cpu_kernel_name(kernel) != NULL; kernel++) {
    const char *name = ck_cpu_kernel_name(kernel);
    require(run(&test, name, &found, &error) == CK_OK, &given, name, error.message);
    const uint64_t digest = digest_of(&given, &found);
    require(digest == expected, &given, name, "The result differs from the one that was checked.");
    digests[kernel] = ck_mix(digests[kernel] + digest);
  }
  ck_arena_release(&test.memory);
}

// In a search the zeros are mostly nearer, which makes the nearest centre the last neighbour.
static void check_edges(call_kind call, uint64_t *digests) {
  for (pattern_kind edge = EDGE_OF_63_LEVELS; edge <= EDGE_OF_CENTRES; edge++)
    for (int32_t columns = 5; columns < 200; columns = 3 * columns - 2)
      for (int32_t k = call == SEARCH ? 5 : 2; k < 20; k += 11)
        check((example){k + 80, columns, k, edge, call, .neighbours = k - 1}, digests);
  for (int32_t columns = CK_INT8_MAX_COLUMNS; columns <= CK_INT8_MAX_COLUMNS + 1; columns++)
    check((example){9, columns, 4, LARGEST_LEVELS, call, .neighbours = 1}, digests);
}

static void check_all(int32_t drawn_cases, uint64_t *digests) {
  for (int32_t i = 0; i < COUNT(chosen_fits); i++)
    check(chosen_fits[i], digests);
  check_edges(PREDICTION, digests);
  check_edges(SEARCH, digests);
  for (int32_t i = 0; i < drawn_cases; i++)
    check(draw_example(i), digests);
}

int main(int count, char **arguments) {
  uint64_t digests[MOST_KERNELS] = {0};
  ck_host_start();
  if (count > 1)
    check_all((int32_t)strtol(arguments[1], NULL, 10), digests);
  for (int32_t kernel = 0; ck_cpu_kernel_name(kernel) != NULL; kernel++)
    printf("%s %016llx\n", ck_cpu_kernel_name(kernel), (unsigned long long)digests[kernel]);
  return 0;
}
