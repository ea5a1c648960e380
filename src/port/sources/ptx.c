// Each instruction becomes an assignment. An opcode is its name, modifiers and types, between dots.
// Only those that ptx.def lists are translated, so an unknown modifier is never passed over.
#include "port/sources/ptx.h"

#include <string.h>

enum { MOST_OPERANDS = 32, MOST_INSTRUCTIONS = 16 };

static const struct Opcodes {
  int sources;
  const char *types, *names;
} OPCODES[] = {
#define OPCODES(sources, types, names) {sources, types, names},
#include "port/sources/ptx.def"
};

static const char *const TYPES[][2] = {
    {"u32 b32", "unsigned"},
    {"s32", "int"},
    {"u64 b64", "unsigned long long"},
    {"s64", "long long"},
    {"s16", "short"},
    {"u16 b16", "unsigned short"},
    {"s8", "signed char"},
    {"u8 b8", "unsigned char"},
    {"f32", "float"},
    {"f64", "double"},
};

// Statements with no operands, and special registers.
static const char *const PLAIN[][2] = {
#define PLAIN(ptx, cpp) {ptx, cpp},
#include "port/sources/ptx.def"
};

static const char *const ADVICE[][2] = {
#define ADVICE(opcodes, advice) {opcodes, advice},
#include "port/sources/ptx.def"
};

static const char CACHE_HINTS[] =
    "global nc ca cs lu wb wt weak L1::evict_normal L1::evict_first L1::evict_last "
    "L1::no_allocate L2::64B L2::128B L2::256B";

typedef struct {
  char *operands[MOST_OPERANDS];  // as C++
  int outputs, count;
  bool repeatable;  // they may be evaluated again, after some outputs are written
  GString *out;
  int assignments;
} Reader;

static bool matches(const char *pattern, const char *text) {
  return g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

// PTX's opcodes carry dotted suffixes, as in mov.u32.
static bool reads_as_ptx(Text code) {
  g_autofree char *text = text_dup(code);
  return matches("^(\"|\\s|\\\\[nt]?)*(\\{|\\.reg|@|[a-z][a-z0-9]*\\.[a-zA-Z]|trap;|exit;)", text);
}

static const char *lane_register(Text code) {
  static const char *const names[] = {"laneid",      "lanemask_lt", "lanemask_le",
                                      "lanemask_gt", "lanemask_ge", "lanemask_eq"};
  g_autofree char *text = text_dup(code);
  if (!matches("^\"\\s*mov\\.[usb]32\\s+%0\\s*,\\s*%%?lane\\w+\\s*;(\\s|\\\\[nt])*\"$", text))
    return NULL;
  for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
    if (strstr(text, names[i])) return names[i];
  }
  return NULL;
}

bool ptx_at(const Tokens *tokens, int i, Ptx *ptx) {
  if (!token_in(tokens, i, "asm __asm__ __asm")) return false;
  int open = i + 1 + token_in(tokens, i + 1, "volatile __volatile__ __volatile");
  int last = open;
  while (token_at(tokens, last + 1)->kind == TOKEN_STRING) last++;
  Text code = tokens_text(tokens, open + 1, last);
  if (!token_is(tokens, open, "(") || last == open || !reads_as_ptx(code)) return false;
  *ptx = (Ptx){open, (int)token_at(tokens, open)->partner, .last_string = last};
  int output = last + 3;  // : "=r" (
  if (token_is(tokens, last + 1, ":") && token_is(tokens, output, "(")) {
    ptx->lane = lane_register(code);
    ptx->output = tokens_text(tokens, output + 1, (int)token_at(tokens, output)->partner - 1);
  }
  return true;
}

// The instructions, without the braces around them all.
static char **instructions_of(const Tokens *tokens, const Ptx *ptx) {
  g_autoptr(GString) code = g_string_new("");
  for (int i = ptx->open + 1; i <= ptx->last_string; i++) {
    Text text = token_text(tokens, i);
    for (size_t at = 1; at + 1 < text.size; at++)
      g_string_append_c(code, text.start[at] == '\\' ? (at++, ' ') : text.start[at]);
  }
  char *start = g_strstrip(code->str);
  if (*start == '{' && g_str_has_suffix(start, "}")) start[strlen(start) - 1] = '\0', start++;
  return g_strsplit(start, ";", -1);
}

static const char *look_up(const char *const table[][2], size_t rows, const char *word) {
  for (size_t i = 0; i < rows; i++) {
    if (text_in(text_of(word), table[i][0])) return table[i][1];
  }
  return NULL;
}
#define LOOK_UP(table, word) look_up(table, G_N_ELEMENTS(table), word)

static const char *operand_numbered(const Reader *reader, const char *word, int limit) {
  guint64 number;
  bool is_numbered = *word == '%' && limit > 0 &&
                     g_ascii_string_to_unsigned(word + 1, 10, 0, limit - 1, &number, NULL);
  return is_numbered ? reader->operands[number] : NULL;
}

// A register, a number or a special register, as C++; or NULL.
static char *source_of(const Reader *reader, const char *word, const char *type) {
  const char *known = operand_numbered(reader, word, reader->count)
                          ?: LOOK_UP(PLAIN, word + g_str_has_prefix(word, "%%"));
  if (known) return g_strdup(known);
  if (matches("^(0[fF][[:xdigit:]]{8}|0[dD][[:xdigit:]]{16})$", word)) {
    bool fits = (strlen(word) == 10) == g_str_has_suffix(type, "32");
    return fits ? g_strconcat("0x", word + 2, NULL) : NULL;
  }
  if (*type != 'f') return matches("^-?(0[xX][[:xdigit:]]+|\\d+)U?$", word) ? g_strdup(word) : NULL;
  if (!matches("^-?\\d+\\.\\d*([eE][-+]?\\d+)?$", word)) return NULL;
  return g_strconcat(word, g_str_equal(type, "f32") ? "f" : "", NULL);
}

static void begin_assignment(Reader *reader) {
  if (reader->assignments++) g_string_append(reader->out, ", ");
}

// Leaves the call open after its first argument, which this frees.
static bool begin_call(Reader *reader, const char *target, const char *name, const char *types,
                       char *argument) {
  g_autofree char *first = argument;
  const char *output = target ? operand_numbered(reader, target, reader->outputs) : "";
  if (!output || !first) return false;
  begin_assignment(reader);
  g_string_append_printf(reader->out, "%s%sptx_%s<%s>(%s", output, target ? " = " : "", name, types,
                         first);
  return true;
}

static bool add_sources(Reader *reader, char **words, int count, const char *type) {
  for (int i = 0; i < count; i++) {
    g_autofree char *source = source_of(reader, words[i], type);
    if (!source) return false;
    g_string_append_printf(reader->out, ", %s", source);
  }
  return g_string_append_c(reader->out, ')');
}

typedef struct {
  GString *name;  // with the modifiers that matter: "mul_hi"
  const char *type, *source_type;
  int elements;
} Opcode;

static bool is_ignored(const Opcode *opcode, const char *modifier) {
  if (text_in(text_of(opcode->name->str), "ld st ld_volatile st_volatile"))
    return text_in(text_of(modifier), CACHE_HINTS);
  // These only loosen what is promised, and rounding to nearest is what C++ does.
  return text_in(text_of(modifier), "rn approx full") ||
         (g_str_equal(modifier, "ftz") &&
          text_in(text_of(opcode->name->str), "ex2 lg2 sin cos rcp sqrt rsqrt"));
}

static void read_opcode(char **parts, Opcode *opcode) {
  for (char **part = parts + 1; *part; part++) {
    if (LOOK_UP(TYPES, *part)) {
      if (!opcode->type) opcode->type = *part;
      opcode->source_type = *part;
    } else if (text_in(text_of(*part), "v2 v4")) {
      opcode->elements = (*part)[1] - '0';
    } else if (text_in(text_of(*part), "cg cv")) {
      g_string_append(opcode->name, "_volatile");  // these see other blocks' stores
    } else if (!is_ignored(opcode, *part)) {
      g_string_append_printf(opcode->name, "_%s", *part);
    }
  }
}

// ld.v2.f32 {%0, %1}, [%2 + 8]
static bool translate_access(Reader *reader, const Opcode *opcode, char **words, int count) {
  bool loads = *opcode->name->str == 'l';
  if (count != opcode->elements + 1) return false;
  char *address = words[loads ? count - 1 : 0];
  if (!matches("^\\[%\\d+(\\+-?(0x[[:xdigit:]]+|\\d+))?]$", address)) return false;
  g_auto(GStrv) parts = g_strsplit_set(address + 1, "+]", -1);
  const char *base = operand_numbered(reader, parts[0], reader->count);
  for (int i = 0; base && i < opcode->elements; i++) {
    gint64 offset =
        g_ascii_strtoll(parts[1], NULL, 0) + i * g_ascii_strtoll(opcode->type + 1, NULL, 10) / 8;
    char *place = offset ? g_strdup_printf("PtxValue(%s).bits + %" G_GINT64_FORMAT, base, offset)
                         : g_strdup(base);
    if (!begin_call(reader, loads ? words[i] : NULL, opcode->name->str,
                    LOOK_UP(TYPES, opcode->type), place) ||
        !add_sources(reader, words + 1 + i, !loads, opcode->type))
      return false;
  }
  return base;
}

static bool translate_call(Reader *reader, const char *name, const Opcode *opcode,
                           const char *target, char **sources, int count) {
  bool two_types = opcode->type != opcode->source_type;
  g_autofree char *types = g_strjoin(", ", LOOK_UP(TYPES, opcode->type),
                                     two_types ? LOOK_UP(TYPES, opcode->source_type) : NULL, NULL);
  return begin_call(reader, target, name, types,
                    source_of(reader, sources[0], opcode->source_type)) &&
         add_sources(reader, sources + 1, count - 1, opcode->source_type);
}

static bool translate_operation(Reader *reader, const Opcode *opcode, char **words, bool unpacks) {
  int count = (int)g_strv_length(words);
  const char *name = opcode->name->str;
  if (g_str_equal(name, "mov") && count == 3 && text_in(text_of(opcode->type), "b32 b64")) {
    if (!unpacks) return translate_call(reader, "pack", opcode, words[0], words + 1, 2);
    return translate_call(reader, "low", opcode, words[0], words + 2, 1) &&
           translate_call(reader, "high", opcode, words[1], words + 2, 1);
  }
  for (const struct Opcodes *row = OPCODES; row < OPCODES + G_N_ELEMENTS(OPCODES); row++) {
    if (!text_in(text_of(name), row->names) || !strchr(row->types, *opcode->type)) continue;
    if (!row->sources) return translate_access(reader, opcode, words, count);
    return count == row->sources + 1 &&
           translate_call(reader, name, opcode, words[0], words + 1, row->sources);
  }
  return false;
}

static bool translate_instruction(Reader *reader, char *text) {
  if (!*g_strstrip(text)) return true;
  size_t size = strcspn(text, " \t{[%");
  g_autofree char *head = g_strndup(text, size);
  g_autoptr(GString) rest = g_string_new("");
  for (const char *at = text + size; *at; at++) {
    if (!strchr(" \t{}", *at)) g_string_append_c(rest, *at);
  }
  g_autofree char *whole = g_strconcat(head, rest->len ? "," : "", rest->str, NULL);
  const char *plain = LOOK_UP(PLAIN, whole) ?: LOOK_UP(PLAIN, head);
  if (plain) {
    begin_assignment(reader);
    return g_string_append(reader->out, plain);
  }
  g_auto(GStrv) parts = g_strsplit(head, ".", -1);
  g_auto(GStrv) words = g_strsplit(rest->str, ",", -1);
  if (!parts[0] || !words[0]) return false;
  g_autoptr(GString) name = g_string_new(parts[0]);
  Opcode opcode = {name, .elements = 1};
  read_opcode(parts, &opcode);
  return opcode.type && translate_operation(reader, &opcode, words,
                                            text[size + strspn(text + size, " \t")] == '{');
}

static bool read_operands(Reader *reader, const Tokens *tokens, const Ptx *ptx, OperandText text,
                          void *context) {
  Text written[MOST_OPERANDS];
  int section = 0;
  for (int i = ptx->last_string + 1; i < ptx->end && section < 3; i = token_skip(tokens, i)) {
    if (token_in(tokens, i, ": ::")) section += (int)token_text(tokens, i).size;
    if (!section || token_is_name(tokens, i)) return false;  // a macro, or a named operand
    if (!token_is(tokens, i, "(")) continue;
    if (reader->count == MOST_OPERANDS) return false;
    int last = token_skip(tokens, i) - 2;
    for (int at = i + 1; at <= last; at++) {
      reader->repeatable &= !token_in(tokens, at, "++ -- = += -=");
      for (int output = 0; section == 2 && output < reader->outputs; output++) {
        Text here = {token_text(tokens, at).start, tokens_text(tokens, at, last).size};
        here.size = MIN(here.size, written[output].size);
        reader->repeatable &=
            !text_equal(here, written[output]) || token_text(tokens, at).size > here.size;
      }
    }
    written[reader->count] = tokens_text(tokens, i + 1, last);
    reader->operands[reader->count] =
        text ? text(context, i + 1, last) : text_dup(written[reader->count]);
    reader->count++;
    reader->outputs += section == 1;
  }
  return true;
}

// Returns the instruction that has no translation, or NULL.
static char *read_statement(const Tokens *tokens, const Ptx *ptx, OperandText text, void *context,
                            GString *out) {
  Reader reader = {.repeatable = true, .out = out};
  g_auto(GStrv) instructions = instructions_of(tokens, ptx);
  char *first = instructions[0] ?: "", *failed = NULL;
  if (ptx->end <= ptx->last_string || g_strv_length(instructions) > MOST_INSTRUCTIONS ||
      !read_operands(&reader, tokens, ptx, text, context))
    failed = first;
  for (char **instruction = instructions; !failed && *instruction; instruction++) {
    if (!translate_instruction(&reader, *instruction)) failed = *instruction;
  }
  if (!failed && (!reader.assignments || (reader.assignments > 1 && !reader.repeatable)))
    failed = first;
  for (int i = 0; i < reader.count; i++) g_free(reader.operands[i]);
  return g_strdup(failed);
}

char *ptx_as_cpp(const Tokens *tokens, const Ptx *ptx, OperandText text, void *context) {
  g_autoptr(GString) out = g_string_new("");
  g_autofree char *failed = read_statement(tokens, ptx, text, context, out);
  return failed ? NULL : g_strdup(out->str);
}

static const char *advice_for(const char *opcode) {
  g_auto(GStrv) parts = g_strsplit(opcode, ".", -1);
  const char *advice = NULL;
  for (char **part = parts; !advice && *part; part++) advice = LOOK_UP(ADVICE, *part);
  return advice;
}

static char *opcode_of(const char *instruction) {
  instruction += strspn(instruction, " \t{}");
  if (*instruction == '@') instruction += strcspn(instruction, " \t");
  instruction += strspn(instruction, " \t");
  return g_strndup(instruction, MIN(strcspn(instruction, " \t{[%"), 80));
}

char *ptx_obstacle(const Tokens *tokens, const Ptx *ptx, const char **advice) {
  g_auto(GStrv) instructions = instructions_of(tokens, ptx);
  for (char **instruction = instructions; *instruction; instruction++) {
    g_autofree char *opcode = opcode_of(*instruction);
    if ((*advice = advice_for(opcode))) return g_steal_pointer(&opcode);
  }
  *advice =
      "Write it in C++ or with a HIP intrinsic, under #ifdef __HIP_PLATFORM_AMD__ if need be.";
  g_autoptr(GString) unused = g_string_new("");
  g_autofree char *failed = read_statement(tokens, ptx, NULL, NULL, unused);
  return opcode_of(failed ?: "");
}
