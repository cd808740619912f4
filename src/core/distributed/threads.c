// Runs shards on threads. They are POSIX threads, so that each keeps a team of OpenMP's and its own
// current card from task to task.
#include "core/distributed/threads.h"

#include "core/base/failpoint.h"

#include <pthread.h>
#include <time.h>

enum { POLL_NANOSECONDS = 20000000, SECOND = 1000000000 };

typedef struct {
  ck_crew *crew;
  ck_post post;
  pthread_t thread;
  ck_hooks hooks;
  ck_backend *backend;
  ck_shard shard;
  ck_error error;
  ck_status status;

  // Guarded by the crew's lock.
  ck_task *task;              // until it is done
  void (*errand)(void *data); // that waits for the calling thread
  void *errand_data;
} hand;

struct ck_crew {
  const ck_engine *engine;
  const ck_input *input;
  hand *hands;
  int32_t started;
  pthread_mutex_t lock;
  pthread_cond_t changed;
  bool stopping; // the current task
  bool closing;
};

static int hand_poll(void *context) {
  ck_crew *crew = ((hand *)context)->crew;
  (void)pthread_mutex_lock(&crew->lock);
  const bool stopping = crew->stopping;
  (void)pthread_mutex_unlock(&crew->lock);
  return stopping;
}

static void send_errand(void *context, void (*action)(void *data), void *data) {
  hand *self = context;
  ck_crew *crew = self->crew;
  (void)pthread_mutex_lock(&crew->lock);
  self->errand = action;
  self->errand_data = data;
  (void)pthread_cond_broadcast(&crew->changed);
  while (self->errand != NULL)
    (void)pthread_cond_wait(&crew->changed, &crew->lock);
  (void)pthread_mutex_unlock(&crew->lock);
}

static ck_status do_task(hand *self, ck_task *task) {
  const ck_crew *crew = self->crew;
  const ck_post post = self->post;
  if (self->backend == NULL) {
    CK_TRY(crew->engine->open(crew->engine, post.card, post.lane, post.threads, &self->backend,
                              &self->error));
    self->backend->hooks = &self->hooks;
    ck_shard_open(&self->shard, self->backend, crew->input, post.first, post.rows, post.budget);
    self->shard.streams = post.streams;
  }
  return ck_serve(&self->shard, task);
}

static void *work(void *context) {
  hand *self = context;
  ck_crew *crew = self->crew;
  (void)pthread_mutex_lock(&crew->lock);
  while (!crew->closing) {
    ck_task *task = self->task;
    if (task == NULL) {
      (void)pthread_cond_wait(&crew->changed, &crew->lock);
      continue;
    }
    (void)pthread_mutex_unlock(&crew->lock);
    self->status = do_task(self, task);
    (void)pthread_mutex_lock(&crew->lock);
    self->task = NULL;
    crew->stopping = crew->stopping || self->status != CK_OK;
    (void)pthread_cond_broadcast(&crew->changed);
  }
  (void)pthread_mutex_unlock(&crew->lock);
  if (self->backend != NULL)
    ck_shard_close(&self->shard);
  ck_backend_close(self->backend);
  return NULL;
}

ck_status ck_crew_open(ck_scope *scope, const ck_engine *engine, const ck_input *input,
                       const ck_post *posts, int32_t count, ck_crew **crew) {
  ck_crew *made = CK_TAKE_HOST(scope, ck_crew, 1);
  hand *hands = CK_TAKE_HOST(scope, hand, count);
  CK_TRY(ck_scope_check(scope));
  *made = (ck_crew){.engine = engine,
                    .input = input,
                    .hands = hands,
                    .lock = PTHREAD_MUTEX_INITIALIZER,
                    .changed = PTHREAD_COND_INITIALIZER};
  *crew = made;
  for (; made->started < count; made->started++) {
    hand *self = &hands[made->started];
    *self = (hand){.crew = made,
                   .post = posts[made->started],
                   .hooks = {.poll = hand_poll, .context = self, .on_caller = send_errand}};
    if (ck_trap_springs(CK_EVENT_HOST) || pthread_create(&self->thread, NULL, work, self) != 0)
      return ck_fail(scope->backend->error, CK_ERROR_MEMORY,
                     "The system refused another thread. Use fewer GPUs, or free some memory.");
  }
  return CK_OK;
}

void ck_crew_close(ck_crew *crew) {
  (void)pthread_mutex_lock(&crew->lock);
  crew->closing = true;
  (void)pthread_cond_broadcast(&crew->changed);
  (void)pthread_mutex_unlock(&crew->lock);
  for (int32_t i = 0; i < crew->started; i++)
    (void)pthread_join(crew->hands[i].thread, NULL);
  (void)pthread_cond_destroy(&crew->changed);
  (void)pthread_mutex_destroy(&crew->lock);
}

// With the lock held. Runs the waiting errands, and returns whether any hand still has its task.
static bool attend(ck_crew *crew, bool *ran) {
  bool busy = false;
  for (hand *other = crew->hands; other < crew->hands + crew->started; other++) {
    if (other->errand != NULL) {
      (void)pthread_mutex_unlock(&crew->lock);
      other->errand(other->errand_data);
      (void)pthread_mutex_lock(&crew->lock);
      other->errand = NULL;
      *ran = true;
      (void)pthread_cond_broadcast(&crew->changed);
    }
    busy = busy || other->task != NULL;
  }
  return busy;
}

static void wait_briefly(ck_crew *crew) {
  struct timespec until = {0, 0};
  (void)clock_gettime(CLOCK_REALTIME, &until);
  until.tv_nsec += POLL_NANOSECONDS;
  until.tv_sec += until.tv_nsec / SECOND;
  until.tv_nsec %= SECOND;
  (void)pthread_cond_timedwait(&crew->changed, &crew->lock, &until);
}

// One hand's failure interrupts the others, so an interrupt is the cause only if nothing else is.
static ck_status first_failure(const ck_crew *crew, ck_error *error) {
  ck_status status = CK_OK;
  for (const hand *other = crew->hands; other < crew->hands + crew->started; other++)
    if (other->status != CK_OK && (status == CK_OK || status == CK_INTERRUPTED)) {
      status = other->status;
      *error = other->error;
    }
  return status;
}

ck_status ck_crew_run(ck_crew *crew, ck_task *tasks, ck_error *error) {
  ck_status polled = CK_OK;
  (void)pthread_mutex_lock(&crew->lock);
  crew->stopping = false;
  for (int32_t i = 0; i < crew->started; i++)
    crew->hands[i].task = &tasks[i];
  (void)pthread_cond_broadcast(&crew->changed);
  while (true) {
    (void)pthread_mutex_unlock(&crew->lock);
    polled = polled == CK_OK ? ck_poll_hooks(&crew->input->hooks, error) : polled;
    (void)pthread_mutex_lock(&crew->lock);
    crew->stopping = crew->stopping || polled != CK_OK;
    bool ran = false;
    if (!attend(crew, &ran))
      break;
    if (!ran)
      wait_briefly(crew);
  }
  (void)pthread_mutex_unlock(&crew->lock);
  return polled == CK_OK ? first_failure(crew, error) : polled;
}

const ck_shard *ck_crew_shard(const ck_crew *crew, int32_t index) {
  return crew->hands[index].backend == NULL ? NULL : &crew->hands[index].shard;
}
