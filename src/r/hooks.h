// How core reaches R while a job runs. R leaves a function by a long jump on an error or an
// interrupt, which would skip core's clean-up. A guard catches the jump, lets core return, and then
// resumes it.
#ifndef CK_R_HOOKS_H
#define CK_R_HOOKS_H

#include "core/base/hooks.h"
#include "r/r_api.h"

typedef struct {
  SEXP jump; // from R_MakeUnwindCont, protected by the caller
  bool jumped;
  bool leaves_bar; // the progress bar belongs to an enclosing call
} ckr_guard;

// Runs `action`, which may call R. Returns nonzero if R tried to jump, now or before.
int ckr_guarded(ckr_guard *guard, SEXP (*action)(void *), void *data);

// Hooks that poll for interrupts, and either print each pass or show the progress bar.
ck_hooks ckr_hooks(ckr_guard *guard, bool print_passes);

// Hooks that only check for an interrupt, for work in the middle of a call that may show the bar.
ck_hooks ckr_hooks_without_bar(ckr_guard *guard);

// Erases the progress bar, and does not return if a jump was caught. Call it once the back end is
// closed.
void ckr_resume(const ckr_guard *guard);

#endif
