#include <string.h>

#include "syntax/markers.h"
#include "testing.h"

// `expected` has "KIND@LINE:COLUMN FIRST-LAST REASON" for each marker, joined by "; ".
static const struct {
  const char *path, *text, *expected;
} CASES[] = {
    {"a.py", "é = x.item()  # gpu-ok: why \n", "ok@1:17 1-1 why"},
    {"a.py", "\xEF\xBB\xBF# gpu-ok:\r\nx = f(\r\n  y)\r\n", "ok@1:3 2-3 "},
    {"a.py", "x = f(\n  y,  # gpu-ok\n  z)\n", "ok@2:9 1-3 -"},
    {"a.py", "x = f(\n  # gpu-ok: a\n  z)\n", "ok@2:5 1-3 a"},
    {"a.py", "if (a and\n    b):  # gpu-ok: a\n  c\n", "ok@2:12 1-2 a"},
    {"a.py", "# gpu-ok: a\n# more\nwhile a:\n  b\n  c\n", "ok@1:3 3-3 a"},
    {"a.py", "if a:\n  # gpu-ok: a\n  b\n  c\n", "ok@2:5 3-3 a"},
    {"a.py", "if a:\n  b\nelif c:  # gpu-ok: a\n  d\n", "ok@3:12 3-3 a"},
    {"a.py", "[x.item()  # noqa  # gpu-ok: a\n for x in y]\n", "ok@1:22 1-2 a"},
    {"a.py", "x = 1\n# gpu-ok: a\n", "ok@2:3 2-2 a"},
    {"a.py", "s = '# gpu-ok: a'\n# add a gpu-ok comment, `gpu-ok: so`, gpu-okay\n", ""},
    {"a.py", "# gpu-hot\n@wrap\ndef f():\n  a\n  b\nc\n", "hot@1:3 2-5 -"},
    {"a.py", "def f():\n  # gpu-hot\n  a\n  b\n", "hot@2:5 1-4 -"},
    {"a.py", "def f():\n  '''Doc.'''\n  # gpu-hot\n  a\n  b\n", "hot@3:5 1-5 -"},
    {"a.py", "@wrap\ndef f():  # gpu-cold\n  a\n", "cold@2:13 1-3 -"},
    {"a.py", "class A:\n  # gpu-hot\n  def f(s):\n    a\n  def g(s):\n    b\n", "hot@2:5 3-4 -"},
    {"a.py", "if a:  # gpu-cold\n  b\nelse:\n  c\n", "cold@1:10 1-2 -"},
    {"a.py", "if a:\n  b\nelse:\n  # gpu-cold\n  c\n  d\n", "cold@4:5 3-6 -"},
    {"a.py", "def f():\n  a\n  # gpu-cold\n  b\n  c\n", "cold@3:5 4-4 -"},
    {"a.rs", "fn f() {\n  let v = x\n    .to_vec1()?; // gpu-ok: a\n}\n", "ok@3:21 2-3 a"},
    {"a.rs", "fn f() {\n  // gpu-ok: a\n  for x in y {\n    z;\n  }\n}\n", "ok@2:6 3-3 a"},
    {"a.rs", "fn f() {\n  // gpu-ok: a\n  x\n    .y()\n}\n", "ok@2:6 3-4 a"},
    {"a.rs", "fn f() {\n  match x {\n    A => b, // gpu-ok: a\n    C => d,\n  }\n}\n",
     "ok@3:16 3-3 a"},
    {"a.rs", "/// gpu-hot\n#[inline]\nfn f() {\n  a;\n}\n", "hot@1:5 2-5 -"},
    {"a.rs", "fn f() {\n  // gpu-hot\n  a;\n}\n", "hot@2:6 1-4 -"},
    {"a.rs", "fn f() {\n  a;\n  // gpu-ok: a\n}\n", "ok@3:6 3-3 a"},
    {"a.cu", "void f() {\n  g(a,\n    b); /* gpu-ok: a */\n}\n", "ok@3:12 2-3 a"},
    {"a.cu", "void f() {\n  if (g()) { // gpu-ok: a\n    h();\n  }\n}\n", "ok@2:17 2-2 a"},
    {"a.cu", "void f() {\n  do {\n    h();\n  } while (g()); // gpu-ok: a\n}\n", "ok@4:21 4-4 a"},
    {"a.cu", "void f() {\n  if (a)\n    g(); // gpu-ok: a\n}\n", "ok@3:13 3-3 a"},
    {"a.cu", "// gpu-hot\ntemplate <class T>\nvoid f() {\n  g();\n}\n", "hot@1:4 2-5 -"},
    {"a.cu", "void f() {\n  for (;;) {  // gpu-cold\n    g();\n  }\n}\n", "cold@2:18 2-4 -"},
};

static char *describe(Language language, const char *text, size_t size) {
  static const char *const kinds[] = {"ok", "hot", "cold"};
  g_autoptr(SourceTree) source = source_tree_parse(language, text, size);
  g_autoptr(GArray) markers = markers_find(source);
  GString *out = g_string_new("");
  for (guint i = 0; i < markers->len; i++) {
    const Marker *m = &g_array_index(markers, Marker, i);
    assert_in_range(m->first_line, 1, m->last_line);
    g_string_append_printf(out, "%s%s@%d:%d %d-%d %s", i ? "; " : "", kinds[m->kind], m->line,
                           m->column, m->first_line, m->last_line, m->reason ? m->reason : "-");
  }
  return g_string_free(out, FALSE);
}

TEST(each_marker_covers_the_right_lines) {
  int wrong = 0;
  for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
    g_autofree char *found =
        describe(language_of_path(CASES[i].path), CASES[i].text, strlen(CASES[i].text));
    if (strcmp(found, CASES[i].expected) == 0) continue;
    print_error("%s\ngave \"%s\", not \"%s\"\n", CASES[i].text, found, CASES[i].expected);
    wrong++;
  }
  assert_int_equal(wrong, 0);
}

TEST(broken_source_still_gives_sound_ranges) {
  g_autoptr(GRand) random = g_rand_new_with_seed(3);
  for (size_t round = 0; round < 4000; round++) {
    size_t chosen = round % G_N_ELEMENTS(CASES);
    int size = (int)strlen(CASES[chosen].text);
    g_autofree char *text = g_strdup(CASES[chosen].text);
    for (int i = 0; i < 3; i++)
      text[g_rand_int_range(random, 0, size)] = "{}():\n #/\"\xFF"[g_rand_int_range(random, 0, 12)];
    g_free(describe(language_of_path(CASES[chosen].path), text,
                    g_rand_int_range(random, size / 2, size + 1)));
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(each_marker_covers_the_right_lines),
                                     cmocka_unit_test(broken_source_still_gives_sound_ranges)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
