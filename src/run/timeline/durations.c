// A sample is the time between two events around the work. That is too long by what the events
// themselves cost and, on an idle device, by the time that the host took to queue the work.
#include "run/timeline/durations.h"

#include "run/symbols/kernel/kernels.h"

enum { MAX_SAMPLES = 256, ANSWERS = 1021 };

// Typical of a Hopper GPU on PCIe 5.
static const float event_pair_us = 3.5F, least_work_us = 1.2F, quick_call_us = 15;

typedef struct {
  float device_us, host_us, weight;
} Sample;

typedef struct {
  GArray *samples;
  size_t seen;
  float estimates[2];  // of work that doesn't block, and does; 0 until asked for
} Kind;

typedef struct {
  uint64_t key;
  float us;
} Answer;

struct Durations {
  GHashTable *kinds;           // work_key(), or a kernel's handle -> Kind
  Answer answers[ANSWERS][2];  // by key, for work that doesn't block, and does
  uint64_t launches, guesses;  // that were asked about, and of those without a sample
};

static void kind_free(void *pointer) {
  Kind *kind = pointer;
  g_array_unref(kind->samples);
  g_free(kind);
}

Durations *durations_new(void) {
  Durations *durations = g_new0(Durations, 1);
  durations->kinds = g_hash_table_new_full(NULL, NULL, NULL, kind_free);
  return durations;
}

void durations_free(Durations *durations) {
  g_hash_table_unref(durations->kinds);
  g_free(durations);
}

static void add_sample(Durations *durations, uint64_t key, Sample sample) {
  Kind *kind = g_hash_table_lookup(durations->kinds, GSIZE_TO_POINTER(key));
  if (!kind) {
    g_hash_table_insert(durations->kinds, GSIZE_TO_POINTER(key), kind = g_new0(Kind, 1));
    kind->samples = g_array_new(FALSE, FALSE, sizeof(Sample));
  }
  kind->seen++;
  size_t place = hash_mix(key, kind->seen) % kind->seen;  // a reservoir
  if (kind->samples->len < MAX_SAMPLES)
    g_array_append_val(kind->samples, sample);
  else if (place < MAX_SAMPLES)
    g_array_index(kind->samples, Sample, place) = sample;
}

void durations_add(Durations *durations, const LogHead *record) {
  const LogDuration *logged = log_payload(record);
  if (record->value != sizeof *logged) return;
  Sample sample = {(float)logged->device_ns / 1e3F, (float)logged->host_ns / 1e3F,
                   (float)MAX(logged->weight, 1)};
  add_sample(durations, logged->key, sample);
  if (logged->handle) add_sample(durations, logged->handle, sample);
}

void durations_inherit(Durations *durations, const Durations *earlier) {
  enum { MAX_KINDS = 1 << 16 };
  GHashTableIter all;
  g_hash_table_iter_init(&all, earlier->kinds);
  for (void *key, *old; g_hash_table_size(durations->kinds) < MAX_KINDS &&
                        g_hash_table_iter_next(&all, &key, &old);) {
    if (g_hash_table_contains(durations->kinds, key)) continue;
    Kind *kind = g_memdup2(old, sizeof *kind);
    g_array_ref(kind->samples);
    g_hash_table_insert(durations->kinds, key, kind);
  }
}

// A time close to the host's is mostly the host's: the device sat idle between the two events. One
// well below it, or beside a call that was held up by a full queue, is the device's own.
static float work_us(Sample sample, bool blocks) {
  float slack = MIN(sample.host_us, quick_call_us);
  bool sat_idle = !blocks && sample.device_us > sample.host_us - event_pair_us &&
                  sample.device_us < sample.host_us + slack;
  return MAX(sample.device_us - MAX(sat_idle ? sample.host_us : 0, event_pair_us), least_work_us);
}

static int by_value(const void *a, const void *b) {
  return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

// A sample far above the median met another process's turn on the card, or a host that lost its
// core. If the work really varies that much, anchoring makes up for it.
static float weighted_mean(const GArray *samples, bool blocks) {
  enum { FAR = 8 };
  float sorted[MAX_SAMPLES];
  for (guint i = 0; i < samples->len; i++)
    sorted[i] = work_us(g_array_index(samples, Sample, i), blocks);
  qsort(sorted, samples->len, sizeof *sorted, by_value);
  double total = 0, weight = 0, most = FAR * sorted[(samples->len - 1) / 2] + quick_call_us;
  for (guint i = 0; i < samples->len; i++) {
    Sample sample = g_array_index(samples, Sample, i);
    if (work_us(sample, blocks) > most) continue;
    total += (double)work_us(sample, blocks) * sample.weight;
    weight += sample.weight;
  }
  return (float)(total / weight);
}

float pinned_copy_us(uint64_t bytes) {
  return least_work_us + (float)bytes / BUS_BYTES_PER_US;
}

float durations_estimate(Durations *durations, const Event *work, bool blocks) {
  uint64_t size = work->op == OP_LAUNCH ? event_arguments(work).blocks : work->bytes;
  uint64_t key = work_key(work->site, work->handle, size);
  Answer *answer = &durations->answers[key % ANSWERS][blocks];
  durations->launches += work->op == OP_LAUNCH;
  if (answer->key == key) return answer->us;
  Kind *kind = g_hash_table_lookup(durations->kinds, GSIZE_TO_POINTER(key));
  if (!kind) kind = g_hash_table_lookup(durations->kinds, GSIZE_TO_POINTER(work->handle));
  durations->guesses += !kind && work->op == OP_LAUNCH;
  if (!kind) return event_crosses_bus(work) ? pinned_copy_us(work->bytes) : least_work_us;
  if (!kind->estimates[blocks]) kind->estimates[blocks] = weighted_mean(kind->samples, blocks);
  *answer = (Answer){key, kind->estimates[blocks]};
  return answer->us;
}

bool durations_are_guesses(const Durations *durations) {
  return 2 * durations->guesses > durations->launches;
}
