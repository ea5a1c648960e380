// The kernels of generate_kernels.py, emulated from their machine code for several chips, against
// the addresses that the same source touches when it runs on the host.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "report/files.h"
#include "run/symbols/kernel/image.h"
#include "run/symbols/kernel/reach.h"

enum { LAUNCHES = 4, THREADS_COMPARED = 12, BYTES_SOUGHT = 6 };

typedef struct {
  char *a, *b;
  int n;
  short m;
  bool flag;
  long wide;
  unsigned offset;
} Parameters;

extern const int reference_count;
void reference_run(int kernel, const LogGeometry *geometry, const ThreadIndex *thread, char *a,
                   char *b, int n, short m, bool flag, long wide, unsigned offset);
void reference_touch(const char *address, int bytes, int writes);
int reference_coin(void);

static char *image_paths[] = {KERNEL_IMAGES NULL};
// The second is close to a carry into its upper half.
static const uint64_t addresses[] = {0x7f0000000000, 0x7f20ffffff00};
static const uint16_t pointers[sizeof(Parameters) / 4] = {[1] = 1, [3] = 2};

// A set of bytes, each as 2 × its address + whether it is written.
static GHashTable *touched;
static int coin;

static void add_bytes(GHashTable *set, uint64_t address, int bytes, bool writes) {
  for (int i = 0; i < bytes; i++)
    g_hash_table_add(set, GSIZE_TO_POINTER(2 * (address + i) + writes));
}

static bool has_byte(GHashTable *set, uint64_t address, bool writes) {
  return g_hash_table_contains(set, GSIZE_TO_POINTER(2 * address + writes));
}

void reference_touch(const char *address, int bytes, int writes) {
  add_bytes(touched, (uintptr_t)address, bytes, writes);
}

int reference_coin(void) {
  return coin;
}

typedef struct {
  int kernel;
  Parameters given;
  bool words_read[sizeof(Parameters) / 4];
  Search search;
} Trial;

static void random_trial(Trial *t, GRand *random, int kernel, const SassCode *code) {
  *t = (Trial){
      kernel,
      {GSIZE_TO_POINTER(addresses[0]), GSIZE_TO_POINTER(addresses[1]),
       g_rand_int_range(random, 1, 900), (short)g_rand_int_range(random, 1, 6),
       g_rand_boolean(random), g_rand_int_range(random, 1, 40), g_rand_int_range(random, 0, 100)},
      .search = {.addresses = addresses, .pointer_count = 2, .steps_left = 1000000}};
  LogGeometry geometry = {{g_rand_int_range(random, 1, 9), g_rand_int_range(random, 1, 3),
                           g_rand_int_range(random, 1, 3)},
                          {g_rand_int_range(random, 8, 70), g_rand_int_range(random, 1, 3), 1}};
  t->search.launch = (EmulatedLaunch){
      code, geometry, (const uint8_t *)&t->given, code->parameter_size, pointers, t->words_read};
}

// The thread with this number, or false past the last.
static bool nth_thread(const Trial *t, uint32_t number, ThreadIndex *thread) {
  const LogGeometry *geometry = &t->search.launch.geometry;
  for (int axis = 0; axis < AXES; axis++) {
    uint32_t size = axis < 3 ? geometry->grid[axis % 3] : geometry->block[axis % 3];
    thread->at[axis] = number % size;
    number /= size;
  }
  return !number;
}

// One thread, or with NULL all, with every branch on data going one way.
static GHashTable *really_touched(const Trial *t, const ThreadIndex *only, int way) {
  const Parameters *p = &t->given;
  touched = g_hash_table_new(NULL, NULL);
  coin = way;
  ThreadIndex thread;
  for (uint32_t i = 0; only ? i == 0 : nth_thread(t, i, &thread); i++)
    reference_run(t->kernel, &t->search.launch.geometry, only ? only : &thread, p->a, p->b, p->n,
                  p->m, p->flag, p->wide, p->offset);
  return g_steal_pointer(&touched);
}

typedef struct {
  GHashTable *certain, *possible;
  bool unknown;
} Seen;

static void note(void *data, const EmulatedAccess *access) {
  Seen *seen = data;
  seen->unknown |= !access->address;
  if (!access->address) return;
  add_bytes(seen->possible, access->address, access->bytes, access->kind == USE_WRITE);
  if (access->certain)
    add_bytes(seen->certain, access->address, access->bytes, access->kind == USE_WRITE);
}

// 0 if there is none.
static uint64_t first_not_in(GHashTable *part, GHashTable *whole) {
  GHashTableIter each;
  g_hash_table_iter_init(&each, part);
  for (gpointer key; g_hash_table_iter_next(&each, &key, NULL);)
    if (!g_hash_table_contains(whole, key)) return GPOINTER_TO_SIZE(key) / 2;
  return 0;
}

typedef struct {
  unsigned threads, whole_threads, reaches, exact_reaches, sought, found;
} Tally;

static void compare_thread(Trial *t, ThreadIndex thread, Tally *tally) {
  g_autoptr(GHashTable) certain = g_hash_table_new(NULL, NULL);
  g_autoptr(GHashTable) possible = g_hash_table_new(NULL, NULL);
  Seen seen = {certain, possible, false};
  bool whole =
      !emulate_thread(&t->search.launch, thread, 100000, note, &seen).incomplete && !seen.unknown;
  for (int way = 0; way < 2; way++) {
    g_autoptr(GHashTable) real = really_touched(t, &thread, way);
    uint64_t invented = first_not_in(certain, real),
             lost = whole ? first_not_in(real, possible) : 0;
    if (invented || lost)
      fail_msg("k%d on sm_%d: invented %#lx, lost %#lx", t->kernel, t->search.launch.code->arch,
               invented, lost);
  }
  tally->threads++;
  tally->whole_threads += whole;
}

static void compare_reach(Trial *t, const Reach *reach, GHashTable *real[2], GRand *random,
                          Tally *tally) {
  uint64_t base = addresses[reach->pointer], first = UINT64_MAX, end = 0;
  bool writes = reach->kind == USE_WRITE;
  g_autoptr(GArray) bytes = g_array_new(FALSE, FALSE, sizeof(uint64_t));
  for (int way = 0; way < 2; way++) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, real[way]);
    for (gpointer key; g_hash_table_iter_next(&each, &key, NULL);) {
      uint64_t address = GPOINTER_TO_SIZE(key) / 2;
      if (GPOINTER_TO_SIZE(key) % 2 != writes || address - base > UINT32_MAX) continue;
      first = MIN(first, address);
      end = MAX(end, address + 1);
      g_array_append_val(bytes, address);
    }
  }
  if (reach->partly_known) return;
  assert_true(first <= base + reach->first && base + reach->end <= end);
  tally->reaches++;
  tally->exact_reaches += first == base + reach->first && base + reach->end == end;
  for (int i = 0; i < BYTES_SOUGHT; i++) {
    uint64_t byte = g_array_index(bytes, uint64_t, g_rand_int_range(random, 0, (int)bytes->len));
    Found found = reach_floor(&t->search, reach, byte);
    assert_true(found.start <= byte);
    for (uint64_t at = found.start; at < found.end; at++)
      assert_true(has_byte(real[0], at, writes) + has_byte(real[1], at, writes) > found.certain);
    tally->sought++;
    tally->found += byte < found.end;
  }
}

static void compare_launch(Trial *t, GRand *random, Tally *tally) {
  for (int i = 0; i < THREADS_COMPARED; i++) {
    ThreadIndex thread;
    nth_thread(t, i ? g_rand_int(random) : 0, &thread);
    compare_thread(t, thread, tally);
  }
  bool complete;
  g_autoptr(GArray) reaches = reach_survey(&t->search, &complete);
  g_autoptr(GHashTable) heads = really_touched(t, NULL, 0);
  g_autoptr(GHashTable) tails = really_touched(t, NULL, 1);
  for (guint i = 0; i < reaches->len; i++)
    compare_reach(t, &g_array_index(reaches, Reach, i), (GHashTable *[]){heads, tails}, random,
                  tally);
}

static void derived_addresses_are_really_touched(G_GNUC_UNUSED void **state) {
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  Tally tally = {0};
  for (char **path = image_paths; *path; path++) {
    g_autoptr(GBytes) contents = file_read(*path, NULL);
    g_autoptr(Image) image = image_new(contents);
    for (int round = 0; round < LAUNCHES * reference_count; round++) {
      g_autofree char *name = g_strdup_printf("k%d", round / LAUNCHES);
      Trial trial;
      random_trial(&trial, random, round / LAUNCHES, image_kernel(image, name));
      compare_launch(&trial, random, &tally);
    }
  }
  print_message("%u of %u threads followed whole, %u of %u ranges exact, %u of %u bytes found\n",
                tally.whole_threads, tally.threads, tally.exact_reaches, tally.reaches, tally.found,
                tally.sought);
  // Most of these indexes are not monotonic, and some loops branch on data.
  assert_true(tally.whole_threads > tally.threads * 0.8);
  assert_true(tally.exact_reaches > tally.reaches * 0.7 && tally.found > tally.sought * 0.7);
}

static void damaged_code_ends(G_GNUC_UNUSED void **state) {
  g_autoptr(GRand) random = g_rand_new_with_seed(2);
  g_autoptr(GBytes) contents = file_read(image_paths[0], NULL);
  g_autoptr(Image) image = image_new(contents);
  guint reached = 0;
  for (int round = 0; round < 1500; round++) {
    g_autofree char *name = g_strdup_printf("k%d", round % reference_count);
    SassCode code = *image_kernel(image, name);
    g_autofree uint8_t *text = g_memdup2(code.text, code.size);
    for (int flips = 1 << round % 8; flips; flips--)
      text[g_rand_int_range(random, 0, (int)code.size)] = g_rand_int(random);
    code.text = text;
    Trial trial;
    random_trial(&trial, random, 0, &code);
    trial.search.steps_left = 20000;
    g_autoptr(GArray) reaches = reach_survey(&trial.search, &(bool){false});
    reached += reaches->len;
  }
  assert_true(reached > 500);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(derived_addresses_are_really_touched),
      cmocka_unit_test(damaged_code_ends),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
