#include "tangle.h"

#include <string.h>

#include "check/check.h"

// `$` and a letter stand for one of these, which `|` separates.
static const char *const GRAMMAR[128] = {
    ['m'] = "one|two|pack|pack.inner",
    ['f'] = "first|second|third",
    ['C'] = "Left|Right",
    ['g'] = "$f|$f|$C|$C|spare|other|one|inner",
    ['a'] = "forward|advance|advance|part|part|spare|$g",
    ['v'] = "x|y|z",
    ['o'] = "$v|$v|$v|self|self.$a|$g|$v.$a|one.$g|$C()",
    ['e'] = ("$o|$o|$o($v)|$f($o)|$f($o, y=$o)|$v.advance($o)|$v.cuda()|$v.cpu()|[$o, $o]|"
             "torch.ones(3, device='cuda')|np.$a|crowd.few|crowd.many|True|None|$w"),
    ['w'] = ("lambda x: $e|lambda x: x.item()|$o[$v]|types.SimpleNamespace($a=$o)|"
             "getattr($o, '$a')|getattr($o, y)($v)|$f('$a', $o)|functools.partial($o, $o)|"
             "dataclasses.replace($o, $a=$o)|torch.utils.checkpoint.checkpoint($o, $v)"),
    ['t'] = "||: torch.Tensor|: $C|=None",
    ['I'] = ("from $m import $g|from $m import $g|from $m import $g as $g|import $m|"
             "import $m as $g|from $m import *|from . import $g|from .inner import $g|"
             "from numpy import $g"),
    ['T'] = "$g = $e|$g = $e|$e|$g.$a = $e|def $g(x, y=0): return $e|def spare(x): x.item()",
    ['S'] = ("$v = $e|$v = $e|$v = $e|$e|return $e|self.$a = $e|$v.$a = $e|print($v.item())|"
             "if $o: $v.tolist()|np.apply($o)|for _ in range(1000): $o($v)|$W"),
    ['W'] = ("$v = $w|$w|return $w|$o[0] = $e|with $o as $v: $e|for $v in $o: $e|yield $e|"
             "$v.register_forward_hook($e)|getattr($o, x)(y)|setattr($o, '$a', $e)|"
             "$v, $v = $o|$v = $o[1]|$v = $C($e, $e)"),
    ['d'] = "|||@$g\n|@$g($o)\n|@contextlib.contextmanager\n",
    ['p'] = "__getitem__|__setitem__|__call__|__enter__|__exit__|__iter__|__next__",
    ['F'] = "$ddef $f(x$t, y=None):",
    ['K'] = ("class $C:|class $C(torch.nn.Module):|class $C($C):|class $C(one.$C):|"
             "class $C(NamedTuple):\n    spare: object\n    part: object"),
    ['M'] = ("def __init__(self, x$t):|def forward(self, x$t):|def advance(self, x$t):|"
             "def $p(self, x$t):|@property\n    def part(self):|"
             "@part.setter\n    def part(self, x):"),
};

static const char *const PATHS[] = {"one.py", "pack/__init__.py", "pack/inner.py", "two.py"};
static const char *const SHAPE[] = {
    "$I",         "$I",     "$I",         "$I",         "$F",         "    $S", "    $S",
    "    $S",     "$F",     "    $S",     "    $S",     "$d$K",       "    $M", "        $S",
    "        $S", "    $M", "        $S", "        $S", "        $S", "$T",     "$T"};
enum { FILE_COUNT = G_N_ELEMENTS(PATHS), LINE_COUNT = G_N_ELEMENTS(SHAPE) };

struct Tangle {
  GRand *chance;
  double emptiness;
  char *lines[FILE_COUNT][LINE_COUNT];
  GArray *files;
};

static void expand(GString *out, const char *pattern, GRand *chance) {
  for (const char *c = pattern; *c; c++) {
    if (*c != '$') {
      g_string_append_c(out, *c);
      continue;
    }
    g_auto(GStrv) choices = g_strsplit(GRAMMAR[(int)*++c], "|", -1);
    expand(out, choices[g_rand_int_range(chance, 0, (int)g_strv_length(choices))], chance);
  }
}

static void fill(Tangle *tangle, int file, int line) {
  const char *shape = SHAPE[line];
  GString *out = g_string_new("");
  if (strpbrk(shape, "IST") && g_rand_double(tangle->chance) < tangle->emptiness) {
    g_string_printf(out, "%*spass", (int)strspn(shape, " "), "");
  } else {
    expand(out, shape, tangle->chance);
  }
  g_free(tangle->lines[file][line]);
  tangle->lines[file][line] = g_string_free(out, FALSE);
}

static void add_file(Tangle *tangle, const char *path, GString *text) {
  CheckFile file = {g_strdup(path), g_string_free_to_bytes(text), .reported = true};
  g_array_append_val(tangle->files, file);
}

static void file_clear(void *item) {
  g_free(((CheckFile *)item)->path);
  g_bytes_unref(((CheckFile *)item)->content);
}

// Objects that arrive one after another, and together are more than a term may hold. Which of them
// pass it depends on the linker's rounds.
static GString *crowd(void) {
  enum { CLASS_COUNT = 9 };
  GString *text = g_string_new("");
  static const char *const groups[] = {"few", "many"};
  for (int i = 0; i < 2 * CLASS_COUNT; i++) {
    const char *group = groups[i / CLASS_COUNT];
    g_string_append_printf(text, "class C%d:\n    def advance(self, x): return x.item()\n", i);
    g_string_append_printf(text, "%s%d = [C%d(), %s%d]\n", group, i, i, group, i + 1);
  }
  g_string_append_printf(text, "few = few0\nmany = many%d\n", CLASS_COUNT);
  return text;
}

Tangle *tangle_new(guint32 seed) {
  Tangle *tangle = g_new0(Tangle, 1);
  tangle->chance = g_rand_new_with_seed(seed);
  tangle->emptiness = g_rand_double_range(tangle->chance, 0.2, 0.7);
  tangle->files = g_array_new(FALSE, FALSE, sizeof(CheckFile));
  g_array_set_clear_func(tangle->files, file_clear);
  for (int i = 0; i < FILE_COUNT * LINE_COUNT; i++) fill(tangle, i / LINE_COUNT, i % LINE_COUNT);
  return tangle;
}

void tangle_edit(Tangle *tangle) {
  int at = g_rand_int_range(tangle->chance, 0, FILE_COUNT * LINE_COUNT);
  fill(tangle, at / LINE_COUNT, at % LINE_COUNT);
}

const GArray *tangle_files(Tangle *tangle) {
  g_array_set_size(tangle->files, 0);
  add_file(tangle, "crowd.py", crowd());
  for (int file = 0; file < FILE_COUNT; file++) {
    GString *text = g_string_new(
        "import contextlib, crowd, dataclasses, functools, torch, types, numpy as np\n");
    for (int line = 0; line < LINE_COUNT; line++)
      g_string_append_printf(text, "%s\n", tangle->lines[file][line]);
    add_file(tangle, PATHS[file], text);
  }
  return tangle->files;
}

void tangle_free(Tangle *tangle) {
  for (int i = 0; i < FILE_COUNT * LINE_COUNT; i++)
    g_free(tangle->lines[i / LINE_COUNT][i % LINE_COUNT]);
  g_array_unref(tangle->files);
  g_rand_free(tangle->chance);
  g_free(tangle);
}
