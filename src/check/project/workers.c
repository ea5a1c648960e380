#include <pthread.h>

#include "check/project/project.h"

// Enough for the deepest nesting that is accepted, with a sanitizer's larger frames too.
enum { STACK_SIZE = 32 << 20 };

typedef struct {
  Project *project;
  Unit **units;
  size_t count;
  void (*work)(Project *, Unit *);
  size_t next, done;
  pthread_mutex_t lock;
  pthread_cond_t progressed;
} Queue;

static void *work_through(void *data) {
  Queue *queue = data;
  pthread_mutex_lock(&queue->lock);
  while (queue->next < queue->count) {
    Unit *unit = queue->units[queue->next++];
    pthread_mutex_unlock(&queue->lock);
    queue->work(queue->project, unit);
    pthread_mutex_lock(&queue->lock);
    queue->done++;
    pthread_cond_signal(&queue->progressed);
  }
  pthread_mutex_unlock(&queue->lock);
  return NULL;
}

static void show_progress(Queue *queue, const CheckRequest *request) {
  pthread_mutex_lock(&queue->lock);
  while (queue->done < queue->count) {
    pthread_cond_wait(&queue->progressed, &queue->lock);
    request->progress(queue->done, queue->count, request->progress_data);
  }
  pthread_mutex_unlock(&queue->lock);
}

void for_each_unit(Project *project, Unit **units, size_t count, void (*work)(Project *, Unit *),
                   bool shows_progress) {
  Queue queue = {
      project, units, count, work, 0, 0, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
  size_t wanted = MIN((size_t)project->request->jobs, count), started = 0;
  g_autofree pthread_t *threads = g_new(pthread_t, wanted);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_SIZE);
  while (started < wanted &&
         pthread_create(&threads[started], &attributes, work_through, &queue) == 0)
    started++;
  pthread_attr_destroy(&attributes);
  if (started == 0) work_through(&queue);
  if (shows_progress && project->request->progress) show_progress(&queue, project->request);
  for (size_t i = 0; i < started; i++) pthread_join(threads[i], NULL);
}
