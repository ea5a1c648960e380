#include <pthread.h>

#include "base/pool.h"
#include "check/project/project.h"

// Enough for the deepest nesting that is accepted, with a sanitizer's larger frames too.
enum { STACK_SIZE = 32 << 20 };

typedef struct {
  Project *project;
  Unit **units;
  size_t count, done;
  void (*work)(Project *, Unit *);
  bool shows_progress;
  pthread_mutex_t progress_lock;
} Pass;

static void work_on_unit(void *context, size_t index, G_GNUC_UNUSED uint32_t worker) {
  Pass *pass = context;
  const CheckRequest *request = pass->project->request;
  pass->work(pass->project, pass->units[index]);
  if (!pass->shows_progress || !request->progress) return;
  pthread_mutex_lock(&pass->progress_lock);
  request->progress(++pass->done, pass->count, request->progress_data);
  pthread_mutex_unlock(&pass->progress_lock);
}

void for_each_unit(Project *project, Unit **units, size_t count, void (*work)(Project *, Unit *),
                   bool shows_progress) {
  Pass pass = {project, units, count, 0, work, shows_progress, PTHREAD_MUTEX_INITIALIZER};
  Pool *pool = pool_new_with_stacks(MIN((size_t)project->request->jobs, count), STACK_SIZE);
  pool_run(pool, count, work_on_unit, &pass);
  pool_free(pool);
}
