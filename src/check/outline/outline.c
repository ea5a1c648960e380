#include "check/outline/builder.h"

enum { MANY_USES = 4 };

// The file's own functions hide built-in ones of the same name.
static void note_definitions(Program *program) {
  FOR_EACH_CHILD(fact, program->facts->root) {
    Fact *name = fact->kind == FACT_FUNCTION ? fact_child(fact, ROLE_TARGET) : NULL;
    if (name) program->names[name->name].definition = fact;
  }
  FOR_EACH_IN_TREE(fact, program->facts->root) {
    if (fact->kind == FACT_FUNCTION && fact->size > 1)
      program->names[fact[1].name].is_function = true;
  }
}

// `@jax.jit` on a function, or `step = jax.jit(…)`.
static void note_jitted(Program *program) {
  if (!(program->libraries >> LIBRARY_JAX & 1)) return;
  FOR_EACH_IN_TREE(fact, program->facts->root) {
    NameClasses names = 0;
    if (fact->kind == FACT_FUNCTION) {
      for (Fact *before = fact - 1; before->kind == FACT_DECORATOR; before--)
        names |= name_classes(fact_name(program->facts, before));
    } else if (fact->kind == FACT_ASSIGN && fact_is(fact_last(fact), FACT_CALL)) {
      names = program_classes(program, fact_last(fact));
    }
    if (names & NAMED(TRACED) && fact_is(fact_first(fact), FACT_NAME))
      program->names[fact[1].name].is_jitted = true;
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

// A program that makes its own optimizer, and names no device, trains on the CPU.
static bool is_cpu_script(Builder *builder) {
  if (!builder->totals.is_script && !BUILT(builder, functions, Function, 0)->has_step_loop)
    return false;
  bool makes_optimizer = false;
  FOR_EACH_IN_TREE(fact, builder->facts->root) {
    if (fact->kind > FACT_KEYWORD && fact->kind != FACT_IMPORT) continue;
    const NameInfo *name = program_name(builder->program, fact);
    const ApiRow *row = api_row(builder->program->api, fact->tag);
    if (name->classes & (NAMED(DEVICE) | NAMED(ACCELERATOR) | NAMED(GPU)) ||
        (name->methods && name->methods->effect == EFFECT_MOVE &&
         name->methods->result != RESULT_CPU))
      return false;
    makes_optimizer |= row && row->sort == SORT_FUSED;
  }
  return makes_optimizer;
}

static Builder builder_start(Language language) {
  Builder builder = {.totals.language = language, .text_advice = advice_called("text")};
#define X(type, name) builder.name = g_array_new(FALSE, FALSE, sizeof(type));
  OUTLINE_SPANS(X)
#undef X
  strings_add(builder.strings, "", 0);
  return builder;
}

static Outline builder_finish(Builder *builder) {
  Outline outline;
  for (guint i = 0; i < builder->tasks->len; i++) {
    Task *task = BUILT(builder, tasks, Task, i);
    task->first_input = builder->totals.input_count;
    task->first_output = builder->totals.output_count;
    builder->totals.input_count += task->input_count;
    builder->totals.output_count += task->output_count;
  }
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
  g_autoptr(GArray) heat_markers = g_array_new(FALSE, FALSE, sizeof(HeatMarker));
  g_autoptr(GArray) shadowed = g_array_new(FALSE, TRUE, sizeof(Alias));
  g_autoptr(GString) path = g_string_new("");
  g_autofree NameState *names = g_new0(NameState, facts->names->len);
  g_autofree TermRef *call_terms = g_new0(TermRef, facts->root->size);

  Builder builder = builder_start(facts->language);
  builder.program = program;
  builder.facts = facts;
  builder.totals.has_syntax_errors = facts->has_syntax_errors;
  builder.names = names;
  builder.shadowed = shadowed;
  builder.call_terms = call_terms;
  builder.heat_markers = heat_markers;
  builder.path = path;
  add_variable(&builder);
  add_term(&builder, TERM_FOREIGN, 0, 0);

  read_markers(&builder);
  note_definitions(program);
  note_jitted(program);
  note_globals(&builder);
  note_dispatchers(&builder);
  note_helpers(&builder);
  note_registries(&builder);
  FOR_EACH_IN_TREE(fact, facts->root) {
    if (fact->kind == FACT_IMPORT) note_import(&builder, fact);
  }
  builder.import_term_count = builder.terms->len;
  Function outside = {
      .class = NONE, .return_count = 1, .role = is_cold_file ? FUNCTION_ABSENT : FUNCTION_PLAIN};
  Scope scope = {.class = NONE, .region = NONE, .marker = NONE};
  walk_children(&builder, facts->root, add_function(&builder, outside, facts->root, scope));
  builder.totals.is_cpu_only = facts->language == LANGUAGE_RUST
                                   ? is_cpu_only(program)
                                   : facts->language == LANGUAGE_PYTHON && is_cpu_script(&builder);
  prune_terms(&builder);
  map_clear(&builder.index);
  return builder_finish(&builder);
}
