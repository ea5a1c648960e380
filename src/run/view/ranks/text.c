#include "run/view/ranks/groups.h"
#include "run/view/ranks/ranks_view.h"

// Shares of a step: in collectives at all, and waiting in them.
static const double negligible = 0.02, in_turns = 0.1;

Unit ranks_unit(const Ranks *ranks) {
  double longest = 0;
  for (guint i = 0; i < ranks->rows->len; i++) longest = MAX(longest, ranks_row(ranks, i)->step_us);
  return unit_for(longest);
}

static int width_of(const char *text) {
  g_autofree char *valid = g_utf8_make_valid(text, -1);
  return (int)g_utf8_strlen(valid, -1);
}

static void append_cell(GString *out, const char *text, int width) {
  g_string_append_printf(out, "  %s%*s", text, width - width_of(text), "");
}

static void append_table(GString *out, const Ranks *ranks) {
  g_autoptr(GPtrArray) groups = rank_groups(ranks);
  Unit unit = ranks_unit(ranks);
  int names = width_of("rank"), where = width_of("on");
  for (guint i = 0; i < groups->len; i++) {
    names = MAX(names, width_of(((RankGroup *)groups->pdata[i])->names));
    where = MAX(where, width_of(((RankGroup *)groups->pdata[i])->where));
  }
  append_job_size(out, ranks);
  g_string_append_printf(out, ", in %s a step:\n", unit.name);
  append_cell(out, "rank", names);
  append_cell(out, "on", where);
  g_string_append(out, "   step   busy  waits   idle\n");
  for (guint i = 0; i < groups->len; i++) {
    const RankGroup *group = groups->pdata[i];
    const RankRow *mean = &group->mean;
    const double times[] = {mean->step_us, mean->busy_us, mean->wait_us, mean->idle_us};
    append_cell(out, group->names, names);
    append_cell(out, group->where, where);
    for (size_t j = 0; mean->loop && j < G_N_ELEMENTS(times); j++)
      g_string_append_printf(out, " %6.*f", unit.decimals, times[j] / unit.us);
    g_string_append_printf(out, "%s%s\n", *group->remark ? "  " : "", group->remark);
  }
}

static void append_whose_ledger(GString *out, const Ranks *ranks, const RankRow *own) {
  g_string_append_printf(out, "This is the ledger of rank %d of %d", own->place->rank, ranks->size);
  if (own == ranks->typical && ranks->stragglers->len)
    g_string_append(out, ", which waits as most do");
  else if (own == ranks->typical && own->result->serves)
    g_string_append(out, ", which takes the requests");
  else if (own == ranks->typical && ranks_are_whole(ranks))
    g_string_append(out, own->wait_us > in_turns * own->step_us
                             ? ". Every rank waits in collectives, and no one rank is the late one"
                             : ", which sets the pace. No rank is later than most");
  g_string_append(out, ".\n");
  if (ranks_are_whole(ranks) || own->transfer_us < negligible * own->step_us) return;
  append_in_unit(g_string_append(out, "Of its busy time, "), own->transfer_us,
                 unit_for(own->step_us));
  g_string_append(out,
                  " is in collectives, and may be waiting for a rank that is not here: "
                  "`gpuguard report` on all the ranks' folders tells.\n");
}

void ranks_write_text(const Scene *scene, GString *table, GString *remarks) {
  const Ranks *ranks = scene->ranks;
  if (ranks->rows->len > 1) append_table(table, ranks);
  if (scene->ledger && scene->rank) append_whose_ledger(remarks, ranks, scene->rank);
}
