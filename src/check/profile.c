// The run may have been in another checkout, at another commit. A file is known by the longest
// tail of its path, and a line by its text. Among equal lines, the one in a function of the
// recorded name wins, then the one that has moved most like its nearest unambiguous neighbour.
#include "check/profile.h"

#include <string.h>

#include "report/baseline.h"
#include "report/files.h"
#include "report/rules.h"

typedef struct {
  const char *path, *source, *scope;  // borrowed from the document; the last two may be NULL
  int line;
  const char *rule;
  Cost cost;
  int line_now;  // 0 until it is found
  bool certain;  // no other line has its text
} Recorded;

struct Profile {
  json_t *document;
  GHashTable *files;  // a recorded path to an array of Recorded
  size_t count, found;
};

static Cost cost_of(const json_t *finding) {
  return (Cost){.measured = true,
                .count = json_integer_value(json_object_get(finding, "count")),
                .bytes = json_integer_value(json_object_get(finding, "bytes")),
                .blocked_us = json_number_value(json_object_get(finding, "blocked_us")),
                .saving_us = json_number_value(json_object_get(finding, "saving_us"))};
}

static void record(Profile *profile, json_t *entry) {
  Recorded recorded = {0};
  const char *id = "";
  const char *severity = "";
  if (json_unpack(entry, "{ss si s?s s?s s?s s?s}", "path", &recorded.path, "line", &recorded.line,
                  "source", &recorded.source, "scope", &recorded.scope, "rule", &id, "severity",
                  &severity) != 0 ||
      recorded.line < 1 || strcmp(severity, "note") == 0) {
    return;
  }
  const Rule *rule = rule_find(id);
  if (rule && strstr(rule->commands, "check")) {
    recorded.rule = rule->id;
    recorded.cost = cost_of(entry);
  }
  GArray *lines = g_hash_table_lookup(profile->files, recorded.path);
  if (!lines) {
    lines = g_array_new(FALSE, FALSE, sizeof(Recorded));
    g_hash_table_insert(profile->files, (void *)recorded.path, lines);
  }
  g_array_append_val(lines, recorded);
  profile->count++;
}

Profile *profile_load(const char *path, GError **error) {
  json_t *document = saved_report_load(path, "run", error);
  if (!document) return NULL;
  Profile *profile = g_new0(Profile, 1);
  profile->document = document;
  profile->files =
      g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref);
  const json_t *lists[] = {json_object_get(document, "findings"),
                           json_object_get(json_object_get(document, "summary"), "hot_lines")};
  for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
    for (size_t j = 0; j < json_array_size(lists[i]); j++)
      record(profile, json_array_get(lists[i], j));
  }
  return profile;
}

void profile_free(Profile *profile) {
  g_hash_table_unref(profile->files);
  json_decref(profile->document);
  g_free(profile);
}

// How many names two paths share at their ends.
static int shared_tail(const char *a, const char *b) {
  size_t i = strlen(a);
  size_t j = strlen(b);
  int names = 0;
  for (; i > 0 && j > 0 && a[i - 1] == b[j - 1]; i--, j--) names += a[i - 1] == '/';
  return names + ((i == 0 || a[i - 1] == '/') && (j == 0 || b[j - 1] == '/'));
}

static const CheckFile *find_file(const FileSet *set, const char *recorded) {
  g_autofree char *here = g_canonicalize_filename(recorded, working_directory());
  const CheckFile *best = file_set_find(set, here);
  if (best) return best;
  int best_tail = 0;
  for (guint i = 0; i < set->files->len; i++) {
    const CheckFile *file = &g_array_index(set->files, CheckFile, i);
    int tail = shared_tail(recorded, file->path);
    if (tail > best_tail ||
        (best && tail == best_tail && strlen(file->path) < strlen(best->path))) {
      best = file;
      best_tail = tail;
    }
  }
  return best;
}

// Whether a line above, indented less than all between, names the function before a "(" or "<".
static bool is_in_scope(const GPtrArray *lines, int line, const char *scope) {
  if (!scope) return false;
  const char *end = scope + strcspn(scope, "(<");
  const char *name = end;
  while (name > scope && (g_ascii_isalnum(name[-1]) || name[-1] == '_')) name--;
  g_autofree char *pattern = g_strdup_printf("\\b%.*s\\s*[(<]", (int)(end - name), name);
  size_t indent = strspn(lines->pdata[line - 1], " \t");
  for (int i = line - 2; i >= 0 && indent > 0 && name < end; i--) {
    const char *text = lines->pdata[i];
    size_t its_indent = strspn(text, " \t");
    if (its_indent >= indent || !(g_ascii_isalpha(text[its_indent]) || text[its_indent] == '_'))
      continue;
    if (g_regex_match_simple(pattern, text, G_REGEX_RAW, 0)) return true;
    indent = its_indent;
  }
  return false;
}

static gint64 expected_line(const GArray *records, const Recorded *recorded) {
  const Recorded *nearest = NULL;
  for (guint i = 0; i < records->len; i++) {
    const Recorded *other = &g_array_index(records, Recorded, i);
    if (other->certain &&
        (!nearest || ABS(other->line - recorded->line) < ABS(nearest->line - recorded->line))) {
      nearest = other;
    }
  }
  return (gint64)recorded->line + (nearest ? nearest->line_now - nearest->line : 0);
}

static int choose_line(const GArray *candidates, const GPtrArray *lines, const Recorded *recorded,
                       gint64 expected) {
  int best = 0;
  gint64 best_distance = G_MAXINT64;
  for (guint i = 0; i < candidates->len; i++) {
    int line = g_array_index(candidates, int, i);
    gint64 distance =
        ABS(line - expected) + (is_in_scope(lines, line, recorded->scope) ? 0 : G_MAXINT);
    if (distance < best_distance) {
      best = line;
      best_distance = distance;
    }
  }
  return best;
}

// A line's fingerprint to the numbers of the lines that have it.
static GHashTable *index_lines(const GPtrArray *lines) {
  GHashTable *index =
      g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
  for (int line = 1; line <= (int)lines->len; line++) {
    g_autofree char *fingerprint = line_fingerprint(lines->pdata[line - 1]);
    GArray *alike = g_hash_table_lookup(index, fingerprint);
    if (!alike) {
      alike = g_array_new(FALSE, FALSE, sizeof(int));
      g_hash_table_insert(index, g_steal_pointer(&fingerprint), alike);
    }
    g_array_append_val(alike, line);
  }
  return index;
}

static void relocate(GArray *records, const GPtrArray *lines) {
  g_autoptr(GHashTable) index = index_lines(lines);
  for (int ambiguous = 0; ambiguous <= 1; ambiguous++) {
    for (guint i = 0; i < records->len; i++) {
      Recorded *recorded = &g_array_index(records, Recorded, i);
      g_autofree char *fingerprint = line_fingerprint(recorded->source);
      const GArray *candidates = g_hash_table_lookup(index, fingerprint);
      if (!*fingerprint) {
        recorded->line_now = recorded->line <= (int)lines->len ? recorded->line : 0;
      } else if (candidates && (candidates->len > 1) == ambiguous) {
        gint64 expected = ambiguous ? expected_line(records, recorded) : 0;
        recorded->line_now = choose_line(candidates, lines, recorded, expected);
        recorded->certain = !ambiguous;
      }
    }
  }
}

static void locate_in_file(const GArray *recorded, const FileSet *set, const CheckFile *file,
                           GArray *located) {
  g_autoptr(GPtrArray) lines = file_set_lines(set, file);
  g_autoptr(GArray) records = g_array_copy((GArray *)recorded);
  relocate(records, lines);
  for (guint i = 0; i < records->len; i++) {
    const Recorded *record = &g_array_index(records, Recorded, i);
    CheckProfileLine line = {file->path, record->line_now, record->rule, record->cost};
    if (line.line) g_array_append_val(located, line);
  }
}

GArray *profile_locate(Profile *profile, const FileSet *set) {
  GArray *located = g_array_new(FALSE, FALSE, sizeof(CheckProfileLine));
  GHashTableIter files;
  g_hash_table_iter_init(&files, profile->files);
  for (void *path, *records; g_hash_table_iter_next(&files, &path, &records);) {
    const CheckFile *file = find_file(set, path);
    if (file) locate_in_file(records, set, file, located);
  }
  profile->found += located->len;
  return located;
}

size_t profile_found_count(const Profile *profile) {
  return MIN(profile->found, profile->count);
}

size_t profile_line_count(const Profile *profile) {
  return profile->count;
}
