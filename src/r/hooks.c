// Lets core poll for interrupts and print through R, without a jump of R's ever crossing core.
#include "glue.h"

#include <setjmp.h>

typedef struct {
  int32_t pass;
  int64_t moved_rows;
} pass_report;

static void land(void *landing, Rboolean jumping) {
  if (jumping)
    longjmp(*(jmp_buf *)landing, 1);
}

// Returns nonzero if R tried to jump, now or before: a later action would overwrite the held jump.
static int run_guarded(ckr_guard *guard, SEXP (*action)(void *), void *data) {
  jmp_buf landing;
  if (guard->jumped)
    return 1;
  if (setjmp(landing)) {
    guard->jumped = true;
    return 1;
  }
  R_UnwindProtect(action, data, land, &landing, guard->jump);
  return 0;
}

static SEXP check_interrupt(void *unused) {
  (void)unused;
  R_CheckUserInterrupt();
  return R_NilValue;
}

static SEXP print_pass(void *data) {
  const pass_report *report = data;
  Rprintf("iteration %d: %d reassignments\n", (int)report->pass, (int)report->moved_rows);
  R_FlushConsole();
  return R_NilValue;
}

static int on_poll(void *guard) {
  return run_guarded(guard, check_interrupt, NULL);
}

static int on_pass(void *guard, int32_t pass, int64_t moved_rows) {
  pass_report report = {pass, moved_rows};
  return run_guarded(guard, print_pass, &report);
}

ck_hooks ckr_hooks(ckr_guard *guard, bool print_passes) {
  return (ck_hooks){.poll = on_poll, .pass = print_passes ? on_pass : NULL, .context = guard};
}

void ckr_resume(const ckr_guard *guard) {
  if (guard->jumped)
    R_ContinueUnwind(guard->jump);
}
