// After any series of edits, links and values that were kept are those of a run without a cache.
// GG_REUSE_FOLDER asks for other code than the fixtures; GG_REUSE_ROUNDS and GG_REUSE_PROJECTS for
// longer runs.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <glib/gstdio.h>
#include <stdlib.h>

#include "check/project/project.h"
#include "check/reuse/reuse.h"
#include "tangle.h"

static const char *const LINES[] = {"print(x.sum().item())",
                                    "x = torch.relu(x)",
                                    "x = x.cuda()",
                                    "x = x.cpu()",
                                    "if x is None: return x",
                                    "self.fresh = x",
                                    "y = self.fresh",
                                    "x = helper(x)",
                                    "helper = self.forward",
                                    "import os",
                                    "# a comment",
                                    "def helper(x): return x.item()",
                                    "def spare(x): return x.cpu()",
                                    "LIMIT = 0",
                                    "for _ in range(LIMIT): x.tolist()"};

static void add_files(GArray *files, const char *top, const char *below) {
  g_autofree char *folder = g_build_filename(top, below, NULL);
  g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
  for (const char *name; entries && (name = g_dir_read_name(entries));) {
    g_autofree char *path = g_build_filename(below, name, NULL);
    g_autofree char *full = g_build_filename(top, path, NULL);
    char *text;
    size_t size;
    add_files(files, top, path);
    if (!language_of_path(path) || !g_file_get_contents(full, &text, &size, NULL)) continue;
    CheckFile file = {g_steal_pointer(&path), g_bytes_new_take(text, size), .reported = true};
    g_array_append_val(files, file);
  }
}

static void file_clear(void *item) {
  g_free(((CheckFile *)item)->path);
  g_bytes_unref(((CheckFile *)item)->content);
}

static int compare_paths(const void *a, const void *b) {
  return strcmp(((const CheckFile *)a)->path, ((const CheckFile *)b)->path);
}

// Drops a line, replaces it by another of the file, or puts one before it.
static GBytes *edited(GBytes *content, GRand *chance) {
  g_autofree char *text = g_strndup(g_bytes_get_data(content, NULL), g_bytes_get_size(content));
  g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
  int count = MAX((int)g_strv_length(lines), 1), at = g_rand_int_range(chance, 0, count);
  int other = g_rand_int_range(chance, MAX(at - 20, 0), MIN(at + 20, count));
  int way = g_rand_int_range(chance, 0, 5);
  GString *out = g_string_new("");
  for (int i = 0; lines[i]; i++) {
    if (i == at && way > 0) {
      const char *added = way > 2 ? LINES[g_rand_int_range(chance, 0, G_N_ELEMENTS(LINES))]
                                  : lines[other] + strspn(lines[other], " ");
      g_string_append_printf(out, "%*s%s\n", (int)strspn(lines[i], " "), "", added);
    }
    if (i != at || way > 1) g_string_append_printf(out, "%s\n", lines[i]);
  }
  return g_string_free_to_bytes(out);
}

// Pools are numbered in the order in which the linker meets them, so they count as one slot.
static void describe(CheckAnalysis *project, Report *report, void *out) {
  for (guint i = 0; i < project->edges->len; i++) {
    Edge edge = g_array_index(project->edges, Edge, i);
    g_string_append_printf(out, "edge %u %u %d %d %d\n", edge.caller, edge.callee, edge.region,
                           edge.line, edge.kind);
  }
  for (guint i = 0; i < project->group_members->len; i++)
    g_string_append_printf(out, "member %u\n", g_array_index(project->group_members, uint32_t, i));
  for (uint32_t i = 0; i < project->function_count; i++) {
    FunctionLinks links = project->links[i];
    g_string_append_printf(out, "function %d %d %d\n", links.root, links.is_hook,
                           links.is_passed_on);
  }
  if (project->reuse && project->flows.len == 0) reuse_flows(project->reuse);
  uint64_t flows = 0;
  for (guint i = 0; i < project->flows.len; i++) {
    Flow flow = g_array_index(&project->flows, Flow, i);
    flows += map_key(0, MIN(flow.from, project->first_pool), MIN(flow.to, project->first_pool));
  }
  g_string_append_printf(out, "flows %" G_GUINT64_FORMAT "\n", flows);
  for (uint32_t i = 0; i < project->task_count; i++)
    g_string_append_printf(out, "inputs %" G_GUINT64_FORMAT "\n", project->latest[i]->key);
  for (guint i = 0; i < report->findings->len; i++) {
    const Finding *finding = report->findings->pdata[i];
    g_string_append_printf(out, "%s:%d %d %s\n", finding->path, finding->line, finding->severity,
                           finding->message);
  }
}

static char *analyse(const GArray *files, const char *cache, CheckOutcome *outcome) {
  GString *out = g_string_new("");
  CheckRequest request = {"/project",          (const CheckFile *)files->data,
                          files->len,          .infer = true,
                          .jobs = 1,           .cache_dir = cache,
                          .inspect = describe, .inspect_data = out};
  g_autoptr(Report) report = report_new("check");
  assert_true(check_project(&request, report, outcome, NULL));
  check_outcome_clear(outcome);
  return g_string_free(out, FALSE);
}

static void remove_folder(const char *folder) {
  g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
  for (const char *name; (name = g_dir_read_name(entries));) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_unlink(path);
  }
  g_rmdir(folder);
}

typedef struct {
  long rounds, with_links, with_values;
} Tally;

static void compare_runs(const GArray *files, const char *cache, Tally *tally) {
  CheckOutcome outcome, unused;
  g_autofree char *cached = analyse(files, cache, &outcome), *fresh = analyse(files, NULL, &unused);
  if (strcmp(cached, fresh) != 0) {
    size_t same = 0;
    while (cached[same] == fresh[same]) same++;
    same -= MIN(same, 20);
    fail_msg("round %ld gives\n%.100s\nfor\n%.100s", tally->rounds, cached + same, fresh + same);
  }
  tally->rounds++;
  tally->with_links += outcome.kept_links;
  tally->with_values += outcome.kept_values;
}

static void assert_both_ways_were_taken(Tally tally) {
  print_message("%ld edits kept the links %ld times, and the values %ld\n", tally.rounds,
                tally.with_links, tally.with_values);
  assert_in_range(tally.with_links, tally.with_values, tally.rounds - tally.rounds / 20);
  assert_in_range(tally.with_values, tally.rounds / 8, tally.rounds);
}

static long number_asked(const char *variable, long usual) {
  const char *asked = getenv(variable);
  return asked ? strtol(asked, NULL, 10) : usual;
}

static void kept_results_are_those_of_a_fresh_run(G_GNUC_UNUSED void **state) {
  const char *folder = getenv("GG_REUSE_FOLDER");
  Tally tally = {0};
  g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(CheckFile));
  g_array_set_clear_func(files, file_clear);
  add_files(files, folder ? folder : "fixtures", "");
  g_array_sort(files, compare_paths);
  g_autofree char *cache = g_dir_make_tmp("gpuguard-reuse-XXXXXX", NULL);
  g_autoptr(GRand) chance = g_rand_new_with_seed(1);
  for (long round = 0; round < number_asked("GG_REUSE_ROUNDS", 100); round++) {
    for (int edits = 1 + (round % 8 == 0); edits > 0; edits--) {
      CheckFile *file =
          &g_array_index(files, CheckFile, g_rand_int_range(chance, 0, (int)files->len));
      g_autoptr(GBytes) before = file->content;
      file->content = edited(before, chance);
    }
    compare_runs(files, cache, &tally);
  }
  remove_folder(cache);
  assert_both_ways_were_taken(tally);
}

// Real code seldom has one edit lean on another, as when an import gives a meaning to a look-up
// that was added before it. With this few names, edits do so all the time.
static void so_they_are_in_a_tangled_project(G_GNUC_UNUSED void **state) {
  enum { ROUNDS = 40 };
  Tally tally = {0};
  for (long seed = 0; seed < number_asked("GG_REUSE_PROJECTS", 15); seed++) {
    g_autoptr(Tangle) tangle = tangle_new(seed);
    g_autofree char *cache = g_dir_make_tmp("gpuguard-reuse-XXXXXX", NULL);
    for (int round = 0; round < ROUNDS; round++) {
      for (int edits = 1 + (round % 8 == 0); edits > 0; edits--) tangle_edit(tangle);
      compare_runs(tangle_files(tangle), cache, &tally);
    }
    remove_folder(cache);
  }
  assert_both_ways_were_taken(tally);
}

typedef struct {
  const char *main, *relay;  // the files' texts; NULL leaves one as it is
  bool keeps_links;
} Step;

static const char PARTS[] =
    "class Part:\n"
    "    def __call__(self, x): return x.item()\n"
    "    def advance(self, x): return x.item()\n"
    "def make(): return Part()\n"
    "def read(x): return x.item()\n";

#define TWO_BASES "import parts, relay\nclass Own(parts.Part or relay.Part): pass\nOwn()(1)\n"

static const Step STORIES[][4] = {
    // Imports that nothing uses come and go, though the name is in use.
    {{"import parts\nparts.read(1)\n", "pass\n", false},
     {NULL, "from parts import read\n", true},
     {"import parts, relay\nfrom relay import read\nparts.read(1)\n", NULL, true},
     {"import parts, relay\nrelay.read(1)\n", NULL, false}},
    // One that is used does not.
    {{"import relay\nrelay.work(1)\n", "from parts import read as work\n", false},
     {NULL, "from parts import make as work\n", false},
     {NULL, "pass\n", false}},
    // An unused import changes the order of the packages that a base may come from.
    {{TWO_BASES, PARTS, false}, {"import relay\n" TWO_BASES, NULL, false}},
    // A look-up comes first, and then the import that gives it a meaning.
    {{"import relay\n", "pass\n", false},
     {"import relay\nrelay.late(1)\n", NULL, true},
     {NULL, "from parts import read as late\n", false}},
    // A parameter, and a result, that nothing needed.
    {{"import parts, relay\nrelay.work(parts.make())\n", "def work(part): pass\n", false},
     {NULL, "def work(part): part(1)\n", false}},
    {{"import parts\ndef work():\n    part = parts.make()\n", "pass\n", false},
     {"import parts\ndef work():\n    part = parts.make()\n    part(1)\n", NULL, false}},
    // A parameter that only gets arrays has none of the project's members.
    {{"import relay\nrelay.work(1)\n", "def work(x): x.sum()\n", false},
     {NULL, "def work(x): x.sum().read(x.make)\n", true},
     {NULL, "def work(x): x.advance(1)\n", false}},
    // A library's object keeps a method from being matched by its name.
    {{"import numpy, relay\nrelay.work(numpy.thing)\n",
      "def work(x):\n    x.sum()\n    y = 0\n    y.advance(1)\n", false},
     {NULL, "def work(x):\n    x.sum()\n    y = x\n    y.advance(1)\n", false}},
};

static void replace_text(CheckFile *file, const char *text) {
  if (!text) return;
  g_bytes_unref(file->content);
  file->content = g_bytes_new_static(text, strlen(text));
}

static void links_are_kept_just_where_they_hold(G_GNUC_UNUSED void **state) {
  static const char *const paths[] = {"main.py", "relay.py", "parts.py"};
  for (size_t story = 0; story < G_N_ELEMENTS(STORIES); story++) {
    g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(CheckFile));
    g_array_set_clear_func(files, file_clear);
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
      CheckFile file = {g_strdup(paths[i]), g_bytes_new_static(PARTS, strlen(PARTS)),
                        .reported = true};
      g_array_append_val(files, file);
    }
    g_autofree char *cache = g_dir_make_tmp("gpuguard-reuse-XXXXXX", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(*STORIES); i++) {
      Step step = STORIES[story][i];
      if (!step.main && !step.relay) break;
      replace_text(&g_array_index(files, CheckFile, 0), step.main);
      replace_text(&g_array_index(files, CheckFile, 1), step.relay);
      Tally tally = {0};
      compare_runs(files, cache, &tally);
      if (tally.with_links != step.keeps_links) fail_msg("story %zu, step %zu", story, i);
    }
    remove_folder(cache);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(kept_results_are_those_of_a_fresh_run),
                                     cmocka_unit_test(so_they_are_in_a_tangled_project),
                                     cmocka_unit_test(links_are_kept_just_where_they_hold)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
