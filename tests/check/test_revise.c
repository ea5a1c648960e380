// Facts that are revised after an edit are those of a whole parse. GG_REVISE_FOLDER asks for other
// code than the fixtures.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <stdlib.h>

#include "syntax/revise.h"

enum { ROUNDS = 25 };

// What could tie a piece of a file to the rest.
static const char *const PIECES[] = {"\n",
                                     "\\\n",
                                     "\\\r\n",
                                     "@wrap\n",
                                     "    # indented\n",
                                     "# at the margin\n",
                                     "    x = 1\n",
                                     "x = 1\n",
                                     "\"\"\"",
                                     "f\"{",
                                     "(",
                                     ")",
                                     "if x:\n",
                                     "else:\n",
                                     "def new(): pass\n",
                                     "class New:\n",
                                     "async ",
                                     "x = ",
                                     " ",
                                     "\f",
                                     "\t",
                                     "\r",
                                     "# gpu-hot\n",
                                     "# coding: latin-1\n",
                                     "\xe9",
                                     "\xef\xbb\xbf",
                                     "type T[X = int] = X\n",
                                     ";"};

typedef struct {
  GRand *chance;
  long edits, revised;
} Trial;

static uint32_t pick(Trial *trial, size_t count) {
  return g_rand_int_range(trial->chance, 0, (int)count);
}

// Half of the edits are where a statement of the file starts or ends.
static GString *edited(Trial *trial, const Facts *facts) {
  size_t at = facts_line_start(facts, 1 + (int)pick(trial, facts->line_starts->len));
  if (pick(trial, 2)) {
    uint32_t index = pick(trial, fact_child_count(facts->root) + 1);
    FOR_EACH_CHILD(fact, facts->root) {
      if (index-- == 0) at = pick(trial, 3) ? fact->start : fact->end;
    }
  }
  if (!pick(trial, 4)) at = pick(trial, facts->size + 1);
  size_t line = strcspn(facts->text + at, "\n") + 1, gone[] = {0, 0, 1, line, pick(trial, 200)};
  size_t count = gone[pick(trial, G_N_ELEMENTS(gone))];
  GString *text = g_string_new_len(facts->text, (gssize)facts->size);
  g_string_erase(text, (gssize)at, (gssize)MIN(count, facts->size - at));
  for (uint32_t i = pick(trial, 3); i > 0; i--)
    g_string_insert(text, (gssize)at, PIECES[pick(trial, G_N_ELEMENTS(PIECES))]);
  return text;
}

static void assert_same(const Facts *revised, const Facts *whole, const char *path) {
  assert_non_null(whole);
  assert_true(facts_can_be_revised(whole));
  for (uint32_t i = 0; i < whole->root->size; i++) {
    const Fact *a = revised->root + i, *b = whole->root + i;
    if (a->kind != b->kind || a->role != b->role || a->size != b->size || a->start != b->start ||
        a->end != b->end || !fact_named(revised, a, fact_name(whole, b)))
      fail_msg("%s differs in fact %u, at line %d", path, i, facts_line_at(whole, b->start));
  }
  g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
  for (guint i = 0; i < revised->names->len; i++)
    assert_true(g_hash_table_add(names, revised->names->pdata[i]));
}

static void try_edits(Trial *trial, const Facts *facts, const char *path) {
  g_autoptr(GString) names = g_string_new("");
  for (guint i = 0; i < facts->names->len; i++)
    g_string_append_c(g_string_append(names, facts->names->pdata[i]), '\0');
  EarlierFacts earlier = {{facts->text, facts->size}, facts->root, {names->str, names->len}};
  for (int round = 0; round < ROUNDS; round++, trial->edits++) {
    g_autoptr(GString) text = edited(trial, facts);
    Facts *revised = facts_revise(&earlier, text->str, text->len);
    if (!revised) continue;
    const char *refusal;
    Facts *whole = facts_read(LANGUAGE_PYTHON, text->str, text->len, &refusal);
    assert_same(revised, whole, path);
    trial->revised++;
    facts_free(whole);
    facts_free(revised);
  }
}

static void try_folder(Trial *trial, const char *folder) {
  g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
  for (const char *name; entries && (name = g_dir_read_name(entries));) {
    g_autofree char *path = g_build_filename(folder, name, NULL), *text = NULL;
    try_folder(trial, path);
    size_t size;
    if (!g_str_has_suffix(name, ".py") || !g_file_get_contents(path, &text, &size, NULL)) continue;
    const char *refusal;
    Facts *facts = facts_read(LANGUAGE_PYTHON, text, size, &refusal);
    if (!facts) continue;
    g_rand_set_seed(trial->chance, g_str_hash(name));
    if (facts_can_be_revised(facts)) try_edits(trial, facts, path);
    facts_free(facts);
  }
}

static void revised_facts_are_those_of_a_whole_parse(G_GNUC_UNUSED void **state) {
  g_autoptr(GRand) chance = g_rand_new_with_seed(1);
  Trial trial = {.chance = chance};
  try_folder(&trial, getenv("GG_REVISE_FOLDER") ?: "fixtures");
  print_message("%ld of %ld edits were revised\n", trial.revised, trial.edits);
  assert_in_range(trial.revised, trial.edits / 10 + 1, trial.edits - 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(revised_facts_are_those_of_a_whole_parse)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
