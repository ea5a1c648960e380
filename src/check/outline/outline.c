#include "check/outline/builder.h"

enum { MANY_USES = 4 };

// The file's own functions hide built-in ones of the same name.
static void note_definitions(Program *program) {
  FOR_EACH_CHILD(fact, program->facts->root) {
    Fact *name = fact->kind == FACT_FUNCTION ? fact_child(fact, ROLE_TARGET) : NULL;
    if (name) program->names[name->name].definition = fact;
  }
}

static void note_properties(Program *program) {
  FOR_EACH_IN_TREE(fact, program->facts->root) {
    bool is_property = fact->kind == FACT_FUNCTION && fact[-1].kind == FACT_DECORATOR &&
                       fact_named(program->facts, fact - 1, "@property");
    Fact *name = is_property ? fact_child(fact, ROLE_TARGET) : NULL;
    if (name) program->names[name->name].is_property = true;
  }
}

static bool is_cpu_only(Program *program) {
  int uses = 0;
  FOR_EACH_IN_TREE(fact, program->facts->root) {
    const ApiRow *row = fact->kind == FACT_TYPE || fact->kind == FACT_NAME
                            ? api_row(program->api, fact->tag)
                            : NULL;
    if (row && (row->result == RESULT_GPU || row->result == RESULT_DEVICE)) return false;
    uses += row && row->effect == EFFECT_CPU_DEVICE;
  }
  return uses >= MANY_USES;
}

static Builder builder_start(Language language) {
  Builder builder = {.totals.language = language};
#define X(type, name) builder.name = g_array_new(FALSE, FALSE, sizeof(type));
  OUTLINE_SPANS(X)
#undef X
  strings_add(builder.strings, "", 0);
  return builder;
}

static Outline builder_finish(Builder *builder) {
  Outline outline;
  g_array_append_val(builder->head, builder->totals);
#define X(type, name)                      \
  outline.name.count = builder->name->len; \
  outline.name.at = (type *)g_array_free(builder->name, FALSE);
  OUTLINE_SPANS(X)
#undef X
  return outline;
}

Outline outline_empty(Language language, const char *refusal) {
  Builder builder = builder_start(language);
  if (refusal) builder.totals.refusal = strings_add(builder.strings, refusal, strlen(refusal));
  return builder_finish(&builder);
}

Outline outline_program(Program *program, bool is_cold_file) {
  Facts *facts = program->facts;
  g_autoptr(GHashTable) class_indexes = g_hash_table_new(NULL, NULL);
  g_autoptr(GHashTable) attribute_indexes = g_hash_table_new(NULL, NULL);
  g_autoptr(GArray) heat_markers = g_array_new(FALSE, FALSE, sizeof(HeatMarker));
  g_autoptr(GString) path = g_string_new("");
  g_autofree NameHash *held_classes = g_new0(NameHash, 2 * facts->names->len);
  g_autofree bool *is_rarely_true = g_new0(bool, facts->names->len);
  g_autofree Fact **first_types = g_new0(Fact *, facts->names->len);

  Builder builder = builder_start(facts->language);
  builder.program = program;
  builder.facts = facts;
  builder.totals.has_syntax_errors = facts->has_syntax_errors;
  builder.class_indexes = class_indexes;
  builder.attribute_indexes = attribute_indexes;
  builder.variable_classes = held_classes;
  builder.attribute_classes = held_classes + facts->names->len;
  builder.first_types = first_types;
  builder.is_rarely_true = is_rarely_true;
  builder.heat_markers = heat_markers;
  builder.path = path;

  read_markers(&builder);
  note_definitions(program);
  note_properties(program);
  Function outside = {
      .class = NONE, .return_count = 1, .role = is_cold_file ? FUNCTION_ABSENT : FUNCTION_PLAIN};
  Scope scope = {.class = NONE, .region = NONE, .marker = NONE};
  walk_children(&builder, facts->root, add_function(&builder, outside, facts->root, scope));
  builder.totals.is_cpu_only = facts->language == LANGUAGE_RUST && is_cpu_only(program);
  return builder_finish(&builder);
}
