// Lets core poll for interrupts, print its passes and show a progress bar through R. No long jump
// of R's passes through core's frames.
#include "r/hooks.h"

#include "core/base/base.h"
#include "core/base/hooks.h"
#include "core/base/host.h"
#include "r/callback.h"
#include "r/r_api.h"
#include "r/testing.h"

#include <math.h>
#include <setjmp.h>

#define REDRAW_SECONDS 0.2

typedef struct {
  int32_t pass;
  int64_t moved_rows;
} pass_report;

// The console shows one bar at a time, so there is one of these, and the latest call owns it. The
// state is BAR_UNASKED until the first poll has asked R whether to show a bar, and from when.
typedef struct {
  enum { BAR_OFF, BAR_UNASKED, BAR_ON } state;
  double started;
  double due;
  pass_report latest; // pass 0 until there is one
  double share;       // of a search or of many fits; NaN in other calls
  double inertia;     // the lowest of a search so far, or NaN
  int width;          // of the text that is on the console now
} progress_bar;

static progress_bar bar;

static void jump_back(void *target, Rboolean jumping) {
  if (jumping)
    longjmp(*(jmp_buf *)target, 1);
}

// Once a jump is held, no further action runs, since its own jump would overwrite that one.
int ckr_guarded(ckr_guard *guard, SEXP (*action)(void *), void *data) {
  jmp_buf target;
  if (guard->jumped)
    return 1;
  if (setjmp(target)) {
    guard->jumped = true;
    return 1;
  }
  R_UnwindProtect(action, data, jump_back, &target, guard->jump);
  return 0;
}

static void draw_bar(double now) {
  SEXP seconds = PROTECT(Rf_ScalarReal(now - bar.started));
  SEXP pass = PROTECT(Rf_ScalarInteger(bar.latest.pass));
  SEXP moved = PROTECT(Rf_ScalarReal((double)bar.latest.moved_rows));
  SEXP share = PROTECT(Rf_ScalarReal(bar.share));
  SEXP inertia = PROTECT(Rf_ScalarReal(bar.inertia));
  SEXP line = PROTECT(ckr_call("progress_line", Rf_list5(seconds, pass, moved, share, inertia)));
  SEXP text = Rf_asChar(line);
  bar.width = (int)ck_max(bar.width, Rf_length(text));
  REprintf("\r%-*s", bar.width, CHAR(text));
  R_FlushConsole();
  bar.due = now + REDRAW_SECONDS;
  UNPROTECT(6);
}

static SEXP check_interrupt(void *unused) {
  (void)unused;
  ckr_test_poll();
  R_CheckUserInterrupt();
  return R_NilValue;
}

static SEXP poll_r(void *unused) {
  (void)check_interrupt(unused);
  if (bar.state == BAR_UNASKED) {
    bar.due = bar.started + Rf_asReal(ckr_call("progress_delay", R_NilValue));
    bar.state = R_FINITE(bar.due) ? BAR_ON : BAR_OFF;
  }
  if (bar.state == BAR_ON && ck_seconds() >= bar.due)
    draw_bar(ck_seconds());
  return R_NilValue;
}

static SEXP print_pass(void *data) {
  const pass_report *report = data;
  Rprintf("iteration %d: %d reassignments\n", (int)report->pass, (int)report->moved_rows);
  R_FlushConsole();
  return R_NilValue;
}

static int on_poll(void *guard) {
  return ckr_guarded(guard, poll_r, NULL);
}

static int on_poll_without_bar(void *guard) {
  return ckr_guarded(guard, check_interrupt, NULL);
}

static int on_printed_pass(void *guard, int32_t pass, int64_t moved_rows) {
  pass_report report = {pass, moved_rows};
  return ckr_guarded(guard, print_pass, &report);
}

static int on_silent_pass(void *guard, int32_t pass, int64_t moved_rows) {
  bar.latest = (pass_report){pass, moved_rows};
  return bar.state == BAR_ON ? on_poll(guard) : 0;
}

static SEXP print_search(void *unused) {
  (void)unused;
  Rprintf("search %.0f%%: sum of squares %.10g\n", 100 * bar.share, bar.inertia);
  R_FlushConsole();
  return R_NilValue;
}

static int on_silent_progress(void *guard, double share, double inertia) {
  (void)guard;
  bar.share = share;
  bar.inertia = inertia;
  return 0;
}

// Prints only a new lowest inertia.
static int on_printed_progress(void *guard, double share, double inertia) {
  const bool is_new = !isnan(inertia) && inertia != bar.inertia;
  (void)on_silent_progress(guard, share, inertia);
  return is_new ? ckr_guarded(guard, print_search, NULL) : 0;
}

ck_hooks ckr_hooks(ckr_guard *guard, bool print_passes) {
  bar = (progress_bar){.state = print_passes ? BAR_OFF : BAR_UNASKED,
                       .started = ck_seconds(),
                       .share = NAN,
                       .inertia = NAN};
  return (ck_hooks){.poll = on_poll,
                    .pass = print_passes ? on_printed_pass : on_silent_pass,
                    .progress = print_passes ? on_printed_progress : on_silent_progress,
                    .context = guard};
}

ck_hooks ckr_hooks_without_bar(ckr_guard *guard) {
  guard->leaves_bar = true;
  return (ck_hooks){.poll = on_poll_without_bar, .context = guard};
}

static void clear_bar(void) {
  const int width = bar.width;
  bar = (progress_bar){.state = BAR_OFF};
  if (width > 0) {
    REprintf("\r%*s\r", width, "");
    R_FlushConsole();
  }
}

void ckr_resume(const ckr_guard *guard) {
  if (!guard->leaves_bar)
    clear_bar();
  if (guard->jumped)
    R_ContinueUnwind(guard->jump);
}
