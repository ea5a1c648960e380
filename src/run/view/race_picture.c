#include "run/view/race_picture.h"
#include "run/symbols/frame_names.h"

#include <string.h>

enum {
  WIDTH = 900,
  LANE_HEIGHT = 104,
  LABEL_WIDTH = 140,
  BOX_WIDTH = 470,
  BOX_HEIGHT = 64,
  LATER_X = WIDTH - BOX_WIDTH - 4,
  MAX_CHARACTERS = 62,
};
#define RED "#d03b3b"

typedef struct {
  const char *lane, *operation, *verb, *path, *source;
  int line;
} Side;

static bool read_side(json_t *access, Side *side) {
  *side = (Side){.source = ""};
  return json_unpack(access, "{s:s,s:s,s:s,s:s,s:i,s?s}", "stream", &side->lane, "operation",
                     &side->operation, "access", &side->verb, "path", &side->path, "line",
                     &side->line, "source", &side->source) == 0;
}

static void add_text(GString *html, int x, int y, const char *attributes, const char *text) {
  bool fits = g_utf8_strlen(text, -1) <= MAX_CHARACTERS;
  g_autofree char *start = fits ? g_strdup(text) : g_utf8_substring(text, 0, MAX_CHARACTERS - 1);
  g_autofree char *escaped = g_markup_escape_text(start, -1);
  g_string_append_printf(html, "<text x=\"%d\" y=\"%d\" %s>%s%s</text>", x, y, attributes, escaped,
                         fits ? "" : "…");
}

static void add_lane(GString *html, int top, const char *name) {
  int middle = top + BOX_HEIGHT / 2;
  add_text(html, 0, middle + 4, "", name);
  g_string_append_printf(html, "<path d=\"M%d %dH%d\" stroke=\"#8886\"/>", LABEL_WIDTH - 12, middle,
                         WIDTH);
}

static void add_box(GString *html, int x, int top, const Side *side) {
  g_string_append_printf(html,
                         "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" rx=\"5\" "
                         "fill=\"#fdf3f3\" stroke=\"" RED "\"/><g fill=\"#222\">",
                         x, top, BOX_WIDTH, BOX_HEIGHT);
  g_autofree char *title = g_strdup_printf("%s: %s", side->verb, side->operation);
  const char *file = file_label(side->path);
  g_autofree char *place = side->line ? g_strdup_printf("%s:%d", file, side->line) : g_strdup(file);
  add_text(html, x + 10, top + 18, "font-weight=\"bold\"", title);
  add_text(html, x + 10, top + 36, "", place);
  add_text(html, x + 10, top + 54, "font-family=\"monospace\"",
           side->source + strspn(side->source, " \t"));
  g_string_append(html, "</g>");
}

// From the end of the earlier box to the start of the later one.
static void add_missing_edge(GString *html, int later_top, const char *label) {
  int from = LABEL_WIDTH + BOX_WIDTH - 12, to = LATER_X + 12,
      between = (BOX_HEIGHT + later_top) / 2;
  g_string_append_printf(html,
                         "<path d=\"M%d %dV%dH%dV%d\" fill=\"none\" stroke=\"" RED
                         "\" stroke-width=\"2\" stroke-dasharray=\"5 4\"/>"
                         "<path d=\"M%d %dl-5 -8h10z\" fill=\"" RED "\"/>",
                         from, BOX_HEIGHT + 2, between, to, later_top - 7, to, later_top - 1);
  add_text(html, from + 12, between + 4, "font-weight=\"bold\" fill=\"" RED "\"", label);
}

void race_picture(GString *html, const Finding *finding) {
  json_t *accesses = json_object_get(finding->extra, "accesses");
  Side earlier, later;
  if (!read_side(json_array_get(accesses, 0), &earlier)) return;
  // A copy that races with the host's own code has no second access: where that lies is unknown.
  if (!read_side(json_array_get(accesses, 1), &later))
    later = (Side){"the host",
                   "its own code",
                   g_str_equal(earlier.verb, "reads") ? "writes" : "reads",
                   "after the copy",
                   "",
                   0};
  bool after_free = g_str_equal(earlier.verb, "frees");
  int top = LANE_HEIGHT + 1;
  g_string_append_printf(html,
                         "<div class=\"wide\"><svg class=\"race\" role=\"img\" aria-label=\"The "
                         "two accesses of the race\" "
                         "viewBox=\"0 0 %d %d\" width=\"100%%\" style=\"max-width:%dpx\" "
                         "font-size=\"12\" fill=\"currentColor\">",
                         WIDTH, top + BOX_HEIGHT + 2, WIDTH);
  add_lane(html, 1, earlier.lane);
  add_lane(html, top, later.lane);
  add_box(html, LABEL_WIDTH, 1, &earlier);
  add_box(html, LATER_X, top, &later);
  add_missing_edge(html, top, after_free ? "the free must come last" : "missing wait");
  g_string_append(html, "</svg></div>\n");
}
