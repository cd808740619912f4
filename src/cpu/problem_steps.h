// The row steps of a problem (core/math/problem.h), on one thread.
#ifndef CK_CPU_PROBLEM_STEPS_H
#define CK_CPU_PROBLEM_STEPS_H

#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/math/problem.h"
#include "cpu/kernels/kernel.h"
#include "cpu/kernels/row_kernel.h"

// What one thread needs to work on the problems of a batch, one after the other.
typedef struct {
  const ck_kernel *kernel;
  // For each panel of rows, its table (kernels/table_kernel.h). The tables outlast a problem, since
  // the next may have the same rows and many of the same centres.
  double *tables;
  const double *table_rows; // the cells of the set that they are for, or NULL
  double *table_centres;
  int32_t table_k;
  bool *changed;
  double *factors;
  ck_extractors extractors; // for the sums of the current problem
  double *constants;
  int32_t *limbs;
} ck_workspace;

// Allocates for any of the problems. The caller must check the arena.
ck_workspace ck_open_workspace(ck_arena *memory, const ck_kernel *kernel,
                               const ck_problem *problems, int32_t count);

// Call this before the first step of a problem, and whenever the thread returns to it.
void ck_take_problem(ck_workspace *workspace, const ck_problem *problem);

// Runs the step that the problem has asked for.
void ck_run_row_step(ck_workspace *workspace, const ck_problem *problem);

#endif
