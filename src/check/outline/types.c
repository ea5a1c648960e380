// Reads an annotation such as `Optional[List[torch.Tensor]]` or `&[Tensor]` as a value, from the
// `:Name` rows of the API tables.
#include "check/outline/program.h"

typedef struct {
  Program *program;
  const char *at;
  GString *name, *path;
  const ApiRow *outermost;
} TypeReader;

static Value read_choice(TypeReader *reader);

static bool accept(TypeReader *reader, const char *characters) {
  reader->at += strspn(reader->at, " \t\r\n\"&*");
  if (!*reader->at || !strchr(characters, *reader->at)) return false;
  reader->at++;
  return true;
}

static void read_name(TypeReader *reader) {
  g_string_truncate(reader->name, 0);
  // A quote opens a forward reference in Python, and a lifetime in Rust.
  if (accept(reader, "'") && reader->program->facts->language == LANGUAGE_RUST) {
    while (g_ascii_isalnum(*reader->at) || *reader->at == '_') reader->at++;
    accept(reader, " ");
  }
  for (; g_ascii_isalnum(*reader->at) || (*reader->at && strchr("_.:", *reader->at));
       reader->at++) {
    if (*reader->at != ':') {
      g_string_append_c(reader->name, *reader->at);
    } else if (reader->at[1] != ':' && reader->name->len > 0) {
      g_string_append_c(reader->name, '.');
    }
  }
  if (reader->program->facts->language == LANGUAGE_PYTHON) accept(reader, "'");
}

// Only a type that all the alternatives share says anything.
static Value one_of(Value a, Value b) {
  if (a.kind == KIND_NOTHING || b.kind == KIND_NOTHING) return value_either(a, b);
  if (a.kind == b.kind && a.nesting == b.nesting) return value_either(a, b);
  bool names_device = a.kind == KIND_DEVICE || b.kind == KIND_DEVICE;
  if (names_device) return a.kind == KIND_DEVICE ? a : b;
  Value maybe = value_either(a, b);
  bool has_array = a.kind == KIND_ARRAY || b.kind == KIND_ARRAY;
  bool is_plain = !has_array && a.kind != KIND_UNKNOWN && b.kind != KIND_UNKNOWN;
  return is_plain ? value_of(KIND_OBJECT) : maybe;
}

// Reads up to the closing bracket. A dictionary is described by its last argument, and a wrapper
// such as `Result` by its first.
static Value read_arguments(TypeReader *reader, const ApiRow *row) {
  Value all = read_choice(reader);
  while (accept(reader, ",;")) {
    Value next = read_choice(reader);
    if (row && row_has(row, TRAIT_MAPPING)) {
      all = next;
    } else if (!row || row->result != RESULT_SUBJECT) {
      all = one_of(all, next);
    }
  }
  accept(reader, "]>)");
  return all;
}

static Value value_of_type(const Program *program, const ApiRow *row, Value arguments) {
  bool is_wrapper = row->result == RESULT_SUBJECT || row->result == RESULT_EITHER;
  Value value = is_wrapper ? arguments : api_fixed_value(row, program->array_library);
  return api_wrap_result(row, value);
}

static Value read_term(TypeReader *reader) {
  if (accept(reader, "[(")) return value_list_of(read_arguments(reader, NULL));
  read_name(reader);
  if (strcmp(reader->name->str, "mut") == 0) return read_term(reader);
  if (strspn(reader->name->str, ".") == reader->name->len) return value_of(KIND_NOTHING);
  program_expand(reader->program, reader->name->str, reader->path);
  const ApiRow *row = program_find_path(reader->program, ":", reader->path->str);
  if (!reader->outermost) reader->outermost = row;
  Value arguments = accept(reader, "[<") ? read_arguments(reader, row) : value_of(KIND_UNKNOWN);
  if (row) return value_of_type(reader->program, row, arguments);
  // jaxtyping and its like wrap the array type: Float[Tensor, "batch"].
  return value_is(arguments, KIND_ARRAY) ? arguments : value_of(KIND_UNKNOWN);
}

static Value read_choice(TypeReader *reader) {
  Value value = read_term(reader);
  while (accept(reader, "|")) value = one_of(value, read_term(reader));
  return value;
}

Value program_read_type(Program *program, const char *annotation, const ApiRow **row) {
  g_autoptr(GString) name = g_string_new("");
  g_autoptr(GString) path = g_string_new("");
  TypeReader reader = {program, annotation, name, path, NULL};
  Value value = read_choice(&reader);
  *row = reader.outermost;
  return value_is(value, KIND_NOTHING) ? value_of(KIND_UNKNOWN) : value;
}
