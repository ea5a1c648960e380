// Line differences by Myers's algorithm. Lines that only one side has are set aside first. Edited
// lines are nearly always such, so the search is short however many of them there are.
#include <string.h>

#include "syntax/edit.h"

enum {
  CONTEXT_LINES = 3,
  MOST_STEPS = 2000,  // bounds the search's memory; past it the rest counts as one change
};

typedef struct {
  GArray *lines;    // of Text
  GArray *shared;   // of guint: the numbers of the lines that the other side has too
  bool *unchanged;  // for each line
} Side;

GArray *text_split_lines(Text text) {
  GArray *lines = g_array_new(FALSE, FALSE, sizeof(Text));
  for (size_t start = 0; start < text.size;) {
    const char *newline = memchr(text.start + start, '\n', text.size - start);
    size_t end = newline ? (size_t)(newline - text.start) + 1 : text.size;
    Text line = {text.start + start, end - start};
    g_array_append_val(lines, line);
    start = end;
  }
  return lines;
}

static guint line_hash(const void *line) {
  const Text *text = line;
  guint hash = 0;
  for (size_t i = 0; i < text->size; i++) hash = hash * 33 + (unsigned char)text->start[i];
  return hash;
}

static gboolean line_equal(const void *left, const void *right) {
  const Text *a = left;
  const Text *b = right;
  return a->size == b->size && memcmp(a->start, b->start, a->size) == 0;
}

static Side side_new(GArray *lines, GArray *others) {
  g_autoptr(GHashTable) in_other = g_hash_table_new(line_hash, line_equal);
  for (guint i = 0; i < others->len; i++) {
    g_hash_table_add(in_other, &g_array_index(others, Text, i));
  }
  Side side = {lines, g_array_new(FALSE, FALSE, sizeof(guint)), g_new0(bool, lines->len + 1)};
  for (guint i = 0; i < lines->len; i++) {
    if (g_hash_table_contains(in_other, &g_array_index(lines, Text, i))) {
      g_array_append_val(side.shared, i);
    }
  }
  return side;
}

static void side_clear(Side *side) {
  g_array_unref(side->shared);
  g_free(side->unchanged);
}

static guint shared_line(const Side *side, int index) {
  return g_array_index(side->shared, guint, index);
}

// The furthest x on diagonal k = x - y after `step` insertions and deletions.
static int *furthest(GArray *table, int step, int k) {
  return &g_array_index(table, int, step *(step + 1) / 2 + (k + step) / 2);
}

static int previous_diagonal(GArray *table, int step, int k) {
  bool from_above = k == -step || (k != step && *furthest(table, step - 1, k - 1) <
                                                    *furthest(table, step - 1, k + 1));
  return from_above ? k + 1 : k - 1;
}

// Where the run of equal lines starts on diagonal k.
static int run_start(GArray *table, int step, int k) {
  if (step == 0) return 0;
  int previous = previous_diagonal(table, step, k);
  return *furthest(table, step - 1, previous) + (previous < k);
}

static void mark_path(GArray *table, int step, int k, Side *a, Side *b) {
  for (; step >= 0; step--) {
    for (int x = run_start(table, step, k); x < *furthest(table, step, k); x++) {
      a->unchanged[shared_line(a, x)] = true;
      b->unchanged[shared_line(b, x - k)] = true;
    }
    if (step > 0) k = previous_diagonal(table, step, k);
  }
}

static void mark_unchanged(Side *a, Side *b) {
  int width = (int)a->shared->len;
  int height = (int)b->shared->len;
  g_autoptr(GArray) table = g_array_new(FALSE, FALSE, sizeof(int));
  for (int step = 0;; step++) {
    for (int k = -step; k <= step; k += 2) {
      int x = run_start(table, step, k);
      while (x < width && x - k < height &&
             line_equal(&g_array_index(a->lines, Text, shared_line(a, x)),
                        &g_array_index(b->lines, Text, shared_line(b, x - k)))) {
        x++;
      }
      g_array_append_val(table, x);
      if ((x >= width && x - k >= height) || (step == MOST_STEPS && k == 0)) {
        mark_path(table, step, k, a, b);
        return;
      }
    }
  }
}

GArray *diff_lines(Text before, Text after) {
  g_autoptr(GArray) old_lines = text_split_lines(before);
  g_autoptr(GArray) new_lines = text_split_lines(after);
  Side a = side_new(old_lines, new_lines);
  Side b = side_new(new_lines, old_lines);
  mark_unchanged(&a, &b);
  GArray *changes = g_array_new(FALSE, FALSE, sizeof(LineChange));
  for (size_t x = 0, y = 0; x < old_lines->len || y < new_lines->len; x++, y++) {
    LineChange change = {.before = x, .after = y};
    for (; x < old_lines->len && !a.unchanged[x]; x++) change.removed++;
    for (; y < new_lines->len && !b.unchanged[y]; y++) change.added++;
    if (change.removed || change.added) g_array_append_val(changes, change);
  }
  side_clear(&a);
  side_clear(&b);
  return changes;
}

bool diff_adds_to(const GArray *changes, int first, int last) {
  for (guint i = 0; i < changes->len; i++) {
    const LineChange *change = &g_array_index(changes, LineChange, i);
    int above = (int)change->after;
    if (change->added && above < last && above + (int)change->added >= first) return true;
  }
  return false;
}

static void append_lines(GString *out, char sign, const GArray *lines, size_t from, size_t to) {
  for (size_t i = from; i < to; i++) {
    Text line = g_array_index(lines, Text, i);
    g_string_append_c(out, sign);
    g_string_append_len(out, line.start, (gssize)line.size);
    if (line.start[line.size - 1] != '\n') g_string_append(out, "\n\\ No newline at end of file\n");
  }
}

static void append_hunk(GString *out, const LineChange *first, const LineChange *last,
                        const GArray *old_lines, const GArray *new_lines) {
  size_t lead = MIN(first->before, CONTEXT_LINES);
  size_t tail = MIN(old_lines->len - (last->before + last->removed), CONTEXT_LINES);
  size_t old_count = lead + last->before + last->removed - first->before + tail;
  size_t new_count = lead + last->after + last->added - first->after + tail;
  g_string_append_printf(out, "@@ -%zu,%zu +%zu,%zu @@\n", first->before - lead + (old_count > 0),
                         old_count, first->after - lead + (new_count > 0), new_count);
  size_t at = first->before - lead;
  for (const LineChange *change = first; change <= last; change++) {
    append_lines(out, ' ', old_lines, at, change->before);
    at = change->before + change->removed;
    append_lines(out, '-', old_lines, change->before, at);
    append_lines(out, '+', new_lines, change->after, change->after + change->added);
  }
  append_lines(out, ' ', old_lines, at, at + tail);
}

static void append_file_name(GString *out, const char *mark, const char *prefix, const char *path) {
  g_autofree char *escaped = g_strescape(path, NULL);
  if (strcmp(escaped, path) != 0) {
    g_string_append_printf(out, "%s \"%s%s\"\n", mark, prefix, escaped);
  } else {
    g_string_append_printf(out, "%s %s%s%s\n", mark, prefix, path, strchr(path, ' ') ? "\t" : "");
  }
}

void diff_append_unified(GString *out, const char *path, Text before, Text after) {
  g_autoptr(GArray) changes = diff_lines(before, after);
  if (!changes->len) return;
  g_autoptr(GArray) old_lines = text_split_lines(before);
  g_autoptr(GArray) new_lines = text_split_lines(after);
  append_file_name(out, "---", "a/", path + (*path == '/'));
  append_file_name(out, "+++", "b/", path + (*path == '/'));
  const LineChange *first = &g_array_index(changes, LineChange, 0);
  const LineChange *end = first + changes->len;
  for (const LineChange *last = first; last < end; last++) {
    if (last + 1 < end && last[1].before - (last->before + last->removed) <= 2 * CONTEXT_LINES) {
      continue;
    }
    append_hunk(out, first, last, old_lines, new_lines);
    first = last + 1;
  }
}
