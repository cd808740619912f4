// The reference results as plain loops, for .C(). Each matrix holds one row of the data after
// another. Build it with -ffp-contract=off.
#include <math.h>
#include <stddef.h>

static double reference(const double *x, const double *y, int columns) {
  double sum = 0;
  for (int j = 0; j < columns; j++)
    sum += (x[j] - y[j]) * (x[j] - y[j]);
  return sum;
}

// `sizes` holds the columns, samples, queries and k, and whether a query is to skip its own index.
// A sample goes behind those as near as it is, so ties keep the order of their indices.
void plain_nearest(const double *samples, const double *queries, const int *sizes, int *index,
                   double *squared) {
  const size_t columns = (size_t)sizes[0];
  const int k = sizes[3];
  for (int q = 0; q < sizes[2]; q++, index += k, squared += k) {
    int found = 0;
    for (int s = 0; s < sizes[1]; s++) {
      const double distance =
          reference(queries + (size_t)q * columns, samples + (size_t)s * columns, sizes[0]);
      if ((sizes[4] && s == q) || (found == k && distance >= squared[k - 1]))
        continue;
      int place = found < k ? found++ : k - 1;
      for (; place > 0 && squared[place - 1] > distance; place--) {
        squared[place] = squared[place - 1];
        index[place] = index[place - 1];
      }
      squared[place] = distance;
      index[place] = s + 1;
    }
  }
}

// `sizes` holds the columns and the rows.
void plain_units(double *rows, const int *sizes) {
  for (int i = 0; i < sizes[1]; i++, rows += sizes[0]) {
    double sum = 0;
    for (int j = 0; j < sizes[0]; j++)
      sum += rows[j] * rows[j];
    for (int j = 0; j < sizes[0]; j++)
      rows[j] /= sqrt(sum);
  }
}

// Lists the rows that equal no earlier one, until `first` has sizes[2] of them.
void plain_distinct(const double *rows, const int *sizes, int *first) {
  const size_t columns = (size_t)sizes[0];
  for (int i = 0, found = 0; i < sizes[1] && found < sizes[2]; i++) {
    int seen = 0;
    while (seen < found && reference(rows + (size_t)i * columns,
                                     rows + (size_t)(first[seen] - 1) * columns, sizes[0]) > 0)
      seen++;
    if (seen == found)
      first[found++] = i + 1;
  }
}
