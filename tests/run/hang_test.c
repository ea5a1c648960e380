// Jobs of random shapes with one planted fault, and their records with random damage.
#include <glib/gstdio.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "run/rules/hang/hang.h"
#include "run/rules/hang/still.h"

static Still *rank_new(int rank, int size) {
  Still *still = g_new0(Still, 1);
  Pulse *pulse = &still->pulse;
  still->stacks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
  pulse->head = (PulseHead){.pid = 100 + rank, .still = true, .rank = {rank, .size = size}};
  pulse->head.verdict = (PulseVerdict){1, 1000, .thread = 1};
  memcpy(pulse->head.magic, PULSE_MAGIC, sizeof pulse->head.magic);
  pulse->snapshot.thread_count = 1;
  pulse->snapshot.threads[0].stack.count = 1;
  pulse->snapshot.stacks = (PulseStacks){1, sizeof "/a.py", {{1, 1, rank + 1, 0, 0, 0}}, "/a.py"};
  pulse->communicators[0] = (PulseCommunicator){7, .rank = rank, .size = size};
  return still;
}

// Each step has `period` different collectives. The culprit stops before the one at `fault`, or
// calls another there; the hosts of the rest run on for a while.
static GPtrArray *job_new(GRand *random, int size, int culprit, uint64_t fault, bool differs) {
  GPtrArray *stills = g_ptr_array_new_with_free_func((GDestroyNotify)still_free);
  uint64_t period = g_rand_int_range(random, 1, 6);
  for (int rank = 0; rank < size; rank++) {
    Still *still = rank_new(rank, size);
    PulseCommunicator *own = still->pulse.communicators;
    own->count = rank == culprit && !differs ? fault - 1 : fault + g_rand_int_range(random, 0, 100);
    for (uint64_t at = 1; at <= own->count; at++) {
      bool odd = rank == culprit && at == fault;
      own->calls[at % PULSE_CALLS] = (PulseCall){at, odd ? 3 : 64 << at % period, .peer = -1};
    }
    g_ptr_array_add(stills, still);
  }
  return stills;
}

static void the_planted_rank_is_named(G_GNUC_UNUSED void **state) {
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  for (int round = 0; round < 200; round++) {
    int size = g_rand_int_range(random, 2, 9), culprit = g_rand_int_range(random, 0, size);
    uint64_t fault = g_rand_int_range(random, 10, 1000);
    bool differs = g_rand_boolean(random);
    g_autoptr(GPtrArray) stills = job_new(random, size, culprit, fault, differs);
    g_autofree Peer *peers = meeting_find(stills).peers;
    for (int rank = 0; rank < size; rank++) {
      PeerRole guilty = differs ? PEER_DIFFERS : PEER_ABSENT;
      assert_int_equal(peers[rank].role, rank == culprit ? guilty : PEER_WAITS);
      assert_int_equal(peers[rank].call.sequence, fault - (peers[rank].role == PEER_ABSENT));
    }
  }
}

static void a_thousand_ranks_take_a_line(G_GNUC_UNUSED void **state) {
  g_autoptr(GRand) random = g_rand_new_with_seed(2);
  g_autoptr(GPtrArray) stills = job_new(random, 1024, 700, 31, false);
  Finding *finding = hang_finding(stills, true, NULL);
  assert_int_equal(finding->line, 701);
  assert_non_null(strstr(finding->message, "rank 700 never arrived at ncclAllReduce #31"));
  assert_non_null(strstr(finding->message, "holds up ranks 0-699, 701-1023;"));
  finding_free(finding);
}

// The bytes that count lie near the starts of a pulse's parts.
static void damage(GRand *random, Pulse *pulse) {
  void *parts[] = {&pulse->head.pid,
                   &pulse->snapshot,
                   &pulse->snapshot.stacks,
                   pulse->communicators,
                   pulse->communicators->pairs,
                   &pulse->call_stacks};
  for (int i = 0; i < 12; i++) {
    uint8_t *part = parts[g_rand_int_range(random, 0, G_N_ELEMENTS(parts))];
    part[g_rand_int_range(random, 0, 100)] = g_rand_int(random);
  }
}

static void damaged_records_still_give_a_finding(G_GNUC_UNUSED void **state) {
  g_autoptr(GRand) random = g_rand_new_with_seed(3);
  g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);
  g_ptr_array_add(folders, g_dir_make_tmp("hang-XXXXXX", NULL));
  for (int round = 0; round < 100; round++) {
    g_autoptr(GPtrArray) stills = job_new(random, 3, 1, 20, round % 2);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < stills->len; i++) {
      Pulse *pulse = &((Still *)stills->pdata[i])->pulse;
      damage(random, pulse);
      g_ptr_array_add(paths, g_strdup_printf("%s/%u" HANG_SUFFIX, (char *)folders->pdata[0], i));
      g_file_set_contents_full(paths->pdata[i], (const char *)pulse, sizeof *pulse,
                               G_FILE_SET_CONTENTS_NONE, 0600, NULL);
    }
    g_autoptr(Report) report = report_new("run");
    hangs_find(folders, report);
    assert_in_range(report->findings->len, 1, 3);
    for (guint i = 0; i < paths->len; i++) g_unlink(paths->pdata[i]);
  }
  g_rmdir(folders->pdata[0]);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_planted_rank_is_named),
      cmocka_unit_test(a_thousand_ranks_take_a_line),
      cmocka_unit_test(damaged_records_still_give_a_finding),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
