#include "port/sources/widths.h"

#include <string.h>

#include "port/sources/names.h"
#include "port/sources/symbols.h"

typedef enum { WIDTH_VALUE, WIDTH_CALL, WIDTH_TEMPLATE, WIDTH_ARGUMENT, WIDTH_FIXED } WidthKind;

static const struct Row {
  const char *spaces, *names, *text;
  WidthKind kind;
  int place;
} ROWS[] = {
#define VALUE(spaces, names, text) {spaces, names, text, WIDTH_VALUE, 0},
#define CALL(spaces, names, text) {spaces, names, text, WIDTH_CALL, 0},
#define TEMPLATE(spaces, names, place, before) {spaces, names, before, WIDTH_TEMPLATE, place},
#define ARGUMENT(spaces, names, place) {spaces, names, NULL, WIDTH_ARGUMENT, place},
#define FIXED(spaces, names) {spaces, names, NULL, WIDTH_FIXED, 0},
#include "port/sources/widths.def"
};

enum { LONGEST_ARGUMENT = 200 };

int template_argument_end(const Tokens *tokens, int i, bool *half) {
  int depth = 0, limit = i + LONGEST_ARGUMENT;
  for (; i < limit && (int)token_at(tokens, i)->partner >= i; i = token_skip(tokens, i)) {
    int closed = token_is(tokens, i, ">") + 2 * token_is(tokens, i, ">>");
    *half = closed == 2 && depth == 1;
    if (closed > depth || (!depth && token_is(tokens, i, ",")) || token_is(tokens, i, ";")) break;
    depth += (token_is(tokens, i, "<") && token_is_name(tokens, i - 1)) - closed;
  }
  return i;
}

enum { FOREIGN_HEADER = 1, CROSSES_LANES = 2, SURVEYED = 4 };

static const char SPACES[] = "cub hipcub CUB_NS_QUALIFIER raft cuda cuda_utils detail";

// Notes another way to reach a library's names, as a word:
//   namespace c = cub;  #define c cub    "c=cub"
//   using namespace c;                   "*=c"
//   using c::Name;                       "Name=c"
static void note_spelling(const Tokens *tokens, int i, GString *spellings) {
  bool defines = token_opens_directive(tokens, i - 1, "define");
  bool aliases = token_is(tokens, i, "namespace") && token_is(tokens, i + 2, "=");
  bool opens = token_is(tokens, i, "using") && token_is(tokens, i + 1, "namespace");
  if (!defines && !aliases && !token_is(tokens, i, "using")) return;
  int last = i + (aliases ? 3 : defines || opens ? 2 : 1), name = i + 1;
  last += token_is(tokens, last, "::");
  while (token_is(tokens, last + 1, "::") && token_is_name(tokens, last + 2)) last += 2;
  if (defines ? !token_in(tokens, last, SPACES) : !token_is(tokens, last + 1, ";")) return;
  if (defines && token_at(tokens, last + 1)->directive == token_at(tokens, i)->directive) return;
  if (!defines && !aliases && !opens) name = last, last -= 2;
  Text short_name = opens ? text_of("*") : token_text(tokens, name),
       space = token_text(tokens, last);
  if (token_is_name(tokens, last) && !text_equal(short_name, space))
    g_string_append_printf(spellings, "%.*s=%.*s ", (int)short_name.size, short_name.start,
                           (int)space.size, space.start);
}

// Whether the word is one of the namespaces, or stands for one.
static bool leads_to(const char *spellings, Text word, const char *spaces, int steps) {
  if (text_in(word, spaces)) return true;
  if (text_in(word, "hipcub CUB_NS_QUALIFIER")) return text_in(text_of("cub"), spaces);
  for (const char *at = spellings; steps && *at; at = strchr(at, ' ') + 1) {
    const char *space = strchr(at, '=') + 1;
    if (text_equal((Text){at, space - 1 - at}, word) &&
        leads_to(spellings, (Text){space, strcspn(space, " ")}, spaces, steps - 1))
      return true;
  }
  return false;
}

static unsigned survey(PortFile *file) {
  if (file->width_traits & SURVEYED) return file->width_traits;
  const Tokens *tokens = file->tokens;
  g_autoptr(GString) spellings = g_string_new("");
  for (int i = 0; i < tokens->count; i++) {
    g_autofree char *name = included_name(tokens, i);
    if (name && !file_included_at(file, i) && !header_is_system(name) && !header_find(name) &&
        !g_str_has_prefix(name, "hip"))
      file->width_traits |= FOREIGN_HEADER;
    if (!token_is_name(tokens, i)) continue;
    if (warp_function_find(token_text(tokens, i))) file->width_traits |= CROSSES_LANES;
    note_spelling(tokens, i, spellings);
  }
  file->spellings = intern(spellings->str);
  return file->width_traits |= SURVEYED;
}

WidthSearch width_search(PortFile *file) {
  unsigned traits = survey(file);
  g_autoptr(GString) spellings = g_string_new(file->spellings);
  for (int side = 0; side < 2; side++) {
    FOR_EACH(PortFile, other, side ? file->includers : file->includes) {
      traits |= survey(other);
      if (!strstr(spellings->str, other->spellings)) g_string_append(spellings, other->spellings);
    }
  }
  file->has_foreign_header = traits & FOREIGN_HEADER;
  return (WidthSearch){file, traits & CROSSES_LANES, intern(spellings->str)};
}

static bool is_in_space(const WidthSearch *search, int i, const struct Row *row) {
  enum { STEPS = 3 };
  const Tokens *tokens = search->file->tokens;
  if (row->spaces && token_is(tokens, i - 1, "::")) {
    int space = i - 2 - token_is(tokens, i - 2, ")");  // as in WRAPPED(cub)::Name
    return leads_to(search->spellings, token_text(tokens, space), row->spaces, STEPS);
  }
  if (symbol_at(search->file, i)) return false;
  if (!row->spaces) return true;
  // Without arguments, a template's name is the program's own typedef.
  if (token_is_member(tokens, i) || (row->kind == WIDTH_TEMPLATE && !token_is(tokens, i + 1, "<")))
    return false;
  return leads_to(search->spellings, token_text(tokens, i), row->spaces, STEPS) ||
         (leads_to(search->spellings, text_of("*"), row->spaces, STEPS) &&
          !text_in(token_text(tokens, i), "any all"));
}

static bool add_default(const Tokens *tokens, int i, const struct Row *row, OutsideWidth *width) {
  bool is_template = row->kind == WIDTH_TEMPLATE, half = false;
  if (!token_is(tokens, i + 1, is_template ? "<" : "(")) return is_template;
  int count = 0, end = i + 1;
  do {
    end = is_template ? template_argument_end(tokens, end + 1, &half)
                      : token_find(tokens, end + 1, ",");
    count++;
  } while (token_is(tokens, end, ",") && count < row->place);
  if (count >= row->place) return false;
  int missing = row->place - count - 1;
  if (token_in(tokens, end, is_template ? "> >>" : ")") && missing <= (row->text != NULL)) {
    g_snprintf(width->addition, sizeof width->addition, "%s%s, 32", missing ? ", " : "",
               missing ? row->text : "");
  }
  width->closing = end;
  width->closing_offset = half;
  return true;
}

static bool read_row(const Tokens *tokens, int i, const struct Row *row, OutsideWidth *width) {
  if (row->kind == WIDTH_TEMPLATE || row->kind == WIDTH_ARGUMENT)
    return add_default(tokens, i, row, width);
  if (row->kind == WIDTH_CALL && !token_is(tokens, i + 1, "(")) return false;
  if (row->kind == WIDTH_CALL) width->last = token_skip(tokens, i + 1) - 1;
  width->replacement = row->text;
  return true;
}

static bool is_defined_by_flag(const PortFile *file, Text name) {
  for (unsigned i = 0; file->flags && i < file->flags->len; i++) {
    const char *flag = file->flags->pdata[i];
    if (g_str_has_prefix(flag, "-D") && text_equal((Text){flag + 2, strcspn(flag + 2, "=")}, name))
      return true;
  }
  return false;
}

// An undeclared name that is used as a width is, or that is named for work across a warp.
static bool is_suspect(const WidthSearch *search, int first, int i) {
  const Tokens *tokens = search->file->tokens;
  Text name = token_text(tokens, i);
  if (token_is_member(tokens, i) || token_is(tokens, i + 1, "::") || text_is(name, "warpSize") ||
      text_starts(name, "__") || text_starts(name, "warp32_") || token_is(tokens, i - 2, "cub"))
    return false;
  NameRow known;
  bool is_call = token_in(tokens, i + 1, "( <");
  bool works_across = is_call && (text_mentions(name, "warp") || text_mentions(name, "wave")) &&
                      (text_mentions(name, "reduc") || text_mentions(name, "scan") ||
                       text_mentions(name, "sum") || text_mentions(name, "shfl") ||
                       text_mentions(name, "shuffle") || text_mentions(name, "ballot"));
  bool finds_lane = token_is(tokens, first - 1, "%") && token_is(tokens, first - 4, "threadIdx") &&
                    !token_in(tokens, i + 1, "( . ->");
  bool sets_distance = token_is(tokens, first - 1, "=") && token_is(tokens, first - 5, "for") &&
                       token_in(tokens, i + 1, "/ >>") && token_in(tokens, i + 2, "1 2");
  bool counts_lanes = names_warp_size(name) || finds_lane || sets_distance;
  if (!works_across && !(counts_lanes && search->crosses_lanes)) return false;
  return !name_find(name, &known) && !file_declares(search->file, name) &&
         !is_defined_by_flag(search->file, name);
}

bool outside_width_at(const WidthSearch *search, int i, OutsideWidth *width) {
  const Tokens *tokens = search->file->tokens;
  if (!token_is_name(tokens, i) ||
      token_opens_directive(tokens, i - 2, "define undef ifdef ifndef") ||
      token_is(tokens, i - 1, "defined") || token_is(tokens, i - 2, "defined"))
    return false;
  *width = (OutsideWidth){.first = i, .last = i};
  while (token_is(tokens, width->first - 1, "::"))
    width->first -= 1 + (token_is_name(tokens, width->first - 2) &&
                         !token_is(tokens, width->first - 2, "return"));
  if (token_is(tokens, width->first - 1, "using") && token_is(tokens, i + 1, ";")) return false;
  for (const struct Row *row = ROWS; row < ROWS + G_N_ELEMENTS(ROWS); row++) {
    if (token_in(tokens, i, row->names) && is_in_space(search, i, row) &&
        (row->kind == WIDTH_FIXED || !token_is_member(tokens, i)))
      return read_row(tokens, i, row, width);
  }
  width->is_guess = true;
  return search->file->has_foreign_header && is_suspect(search, width->first, i);
}
