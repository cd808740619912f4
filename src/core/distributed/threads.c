// Runs each shard on a thread of its own. These are POSIX threads that last for the job, so that
// each keeps its OpenMP threads and its current GPU from task to task.
#include "core/distributed/threads.h"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/failpoint.h"
#include "core/base/hooks.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/distributed/placement.h"
#include "core/distributed/resources.h"
#include "core/shard/execute.h"
#include "core/shard/shard.h"
#include "core/shard/task.h"

#include <pthread.h>
#include <time.h>

enum { POLL_NANOSECONDS = 20000000, SECOND = 1000000000 };

typedef struct {
  ck_shard_threads *group;
  ck_shard_spec spec;
  pthread_t thread;
  ck_hooks hooks;
  ck_backend *backend;
  ck_shard shard;
  ck_error error;
  ck_status status;

  // Guarded by the group's lock.
  const ck_task *task;                  // until it is done
  void (*main_thread_call)(void *data); // a request that waits for the thread that called core
  void *call_data;
} shard_thread;

struct ck_shard_threads {
  const ck_resources *resources;
  const ck_input *input;
  shard_thread *threads;
  int32_t started;
  pthread_mutex_t lock;
  pthread_cond_t changed;
  bool stopping; // asks the threads to abandon the current task
  bool closing;
};

static int poll_stopping(void *context) {
  ck_shard_threads *group = ((shard_thread *)context)->group;
  (void)pthread_mutex_lock(&group->lock);
  const bool stopping = group->stopping;
  (void)pthread_mutex_unlock(&group->lock);
  return stopping;
}

static void call_on_main_thread(void *context, void (*action)(void *data), void *data) {
  shard_thread *self = context;
  ck_shard_threads *group = self->group;
  (void)pthread_mutex_lock(&group->lock);
  self->main_thread_call = action;
  self->call_data = data;
  (void)pthread_cond_broadcast(&group->changed);
  while (self->main_thread_call != NULL)
    (void)pthread_cond_wait(&group->changed, &group->lock);
  (void)pthread_mutex_unlock(&group->lock);
}

static ck_status do_task(shard_thread *self, const ck_task *task) {
  const ck_shard_threads *group = self->group;
  const ck_shard_spec spec = self->spec;
  if (self->backend == NULL) {
    CK_TRY(group->resources->open(group->resources, spec.device, spec.stream_slot, spec.threads,
                                  &self->backend, &self->error));
    self->backend->hooks = &self->hooks;
    ck_shard_open(&self->shard, self->backend, group->input, spec.plan);
  }
  return ck_shard_execute(&self->shard, task);
}

static void *thread_main(void *context) {
  shard_thread *self = context;
  ck_shard_threads *group = self->group;
  (void)pthread_mutex_lock(&group->lock);
  while (!group->closing) {
    const ck_task *task = self->task;
    if (task == NULL) {
      (void)pthread_cond_wait(&group->changed, &group->lock);
      continue;
    }
    (void)pthread_mutex_unlock(&group->lock);
    self->status = do_task(self, task);
    (void)pthread_mutex_lock(&group->lock);
    self->task = NULL;
    group->stopping = group->stopping || self->status != CK_OK;
    (void)pthread_cond_broadcast(&group->changed);
  }
  (void)pthread_mutex_unlock(&group->lock);
  if (self->backend != NULL)
    ck_shard_close(&self->shard);
  ck_backend_close(self->backend);
  return NULL;
}

ck_status ck_shard_threads_open(ck_scope *scope, const ck_resources *resources,
                                const ck_input *input, const ck_shard_spec *specs, int32_t count,
                                ck_shard_threads **group) {
  ck_shard_threads *made = CK_ALLOC_HOST(scope, ck_shard_threads, 1);
  shard_thread *threads = CK_ALLOC_HOST(scope, shard_thread, count);
  CK_TRY(ck_scope_check(scope));
  *made = (ck_shard_threads){.resources = resources,
                             .input = input,
                             .threads = threads,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .changed = PTHREAD_COND_INITIALIZER};
  *group = made;
  for (; made->started < count; made->started++) {
    shard_thread *self = &threads[made->started];
    *self = (shard_thread){
        .group = made,
        .spec = specs[made->started],
        .hooks = {.poll = poll_stopping, .context = self, .on_caller = call_on_main_thread}};
    if (ck_failpoint_fires(CK_EVENT_HOST) ||
        pthread_create(&self->thread, NULL, thread_main, self) != 0)
      return ck_fail(scope->backend->error, CK_ERROR_MEMORY,
                     "The system refused another thread. Use fewer GPUs, or free some memory.");
  }
  return CK_OK;
}

void ck_shard_threads_close(ck_shard_threads *group) {
  (void)pthread_mutex_lock(&group->lock);
  group->closing = true;
  (void)pthread_cond_broadcast(&group->changed);
  (void)pthread_mutex_unlock(&group->lock);
  for (int32_t i = 0; i < group->started; i++)
    (void)pthread_join(group->threads[i].thread, NULL);
  (void)pthread_cond_destroy(&group->changed);
  (void)pthread_mutex_destroy(&group->lock);
}

// Call it with the lock held. It runs the calls that threads are waiting for, and returns whether
// any thread is still at its task.
static bool run_main_thread_calls(ck_shard_threads *group, bool *ran) {
  bool busy = false;
  for (shard_thread *other = group->threads; other < group->threads + group->started; other++) {
    if (other->main_thread_call != NULL) {
      (void)pthread_mutex_unlock(&group->lock);
      other->main_thread_call(other->call_data);
      (void)pthread_mutex_lock(&group->lock);
      other->main_thread_call = NULL;
      *ran = true;
      (void)pthread_cond_broadcast(&group->changed);
    }
    busy = busy || other->task != NULL;
  }
  return busy;
}

static void wait_briefly(ck_shard_threads *group) {
  struct timespec until = {0, 0};
  (void)clock_gettime(CLOCK_REALTIME, &until);
  until.tv_nsec += POLL_NANOSECONDS;
  until.tv_sec += until.tv_nsec / SECOND;
  until.tv_nsec %= SECOND;
  (void)pthread_cond_timedwait(&group->changed, &group->lock, &until);
}

// One thread's failure interrupts the others, so an interrupt is reported only if there is no other
// error.
static ck_status first_failure(const ck_shard_threads *group, ck_error *error) {
  ck_status status = CK_OK;
  for (const shard_thread *other = group->threads; other < group->threads + group->started; other++)
    if (other->status != CK_OK && (status == CK_OK || status == CK_INTERRUPTED)) {
      status = other->status;
      *error = other->error;
    }
  return status;
}

ck_status ck_shard_threads_run(ck_shard_threads *group, const ck_task *tasks, ck_error *error) {
  ck_status polled = CK_OK;
  (void)pthread_mutex_lock(&group->lock);
  group->stopping = false;
  for (int32_t i = 0; i < group->started; i++)
    group->threads[i].task = &tasks[i];
  (void)pthread_cond_broadcast(&group->changed);
  while (true) {
    (void)pthread_mutex_unlock(&group->lock);
    polled = polled == CK_OK ? ck_poll_hooks(&group->input->hooks, error) : polled;
    (void)pthread_mutex_lock(&group->lock);
    group->stopping = group->stopping || polled != CK_OK;
    bool ran = false;
    if (!run_main_thread_calls(group, &ran))
      break;
    if (!ran)
      wait_briefly(group);
  }
  (void)pthread_mutex_unlock(&group->lock);
  return polled == CK_OK ? first_failure(group, error) : polled;
}

const ck_shard *ck_shard_of_thread(const ck_shard_threads *group, int32_t index) {
  return group->threads[index].backend == NULL ? NULL : &group->threads[index].shard;
}
