#include "check/rules/rules.h"

#include "check/rules/uses.h"

enum { LONGEST_CODE = 60, LONGEST_SOURCE = 2000 };

static const struct {
  const char *id;
  void (*apply)(RuleContext *context);
} RULE_LIST[] = {
#define RULE(name, id) {id, rule_##name},
    CHECK_RULES(RULE)
#undef RULE
};

void apply_rules(RuleContext *context) {
  for (size_t i = 0; i < G_N_ELEMENTS(RULE_LIST) && (context->count > 0 || context->queued_inputs);
       i++) {
    context->rule = (int)i;
    RULE_LIST[i].apply(context);
  }
}

const char *check_rule_id(int rule) {
  return RULE_LIST[rule].id;
}

// In a chain of methods over several lines, a download stands at the method that makes it.
static uint32_t start_of(const Facts *facts, const Event *event) {
  Fact *fact = event->fact;
  bool is_method = fact->kind == FACT_CALL && fact->size > 2 && fact[1].kind == FACT_ATTRIBUTE;
  if (!is_method || event->kind == EVENT_UPLOAD) return fact->start;
  const char *dot = memrchr(facts->text + fact[2].end, '.', fact[1].end - fact[2].end);
  uint32_t method = dot ? dot - facts->text : fact->start;
  return facts_line_at(facts, method) > facts_line_at(facts, fact->start) ? method : fact->start;
}

// On one line, with the middle of a long expression left out.
static StringRef add_code(RuleContext *context, uint32_t start, uint32_t end) {
  g_autoptr(GString) code = g_string_new("");
  for (uint32_t i = start; i < end; i++) {
    if (code->len == LONGEST_CODE / 2 && end - i > LONGEST_CODE) {
      g_string_append(code, "…");
      i = end - LONGEST_CODE / 2;
    }
    char c = g_ascii_isspace(context->facts->text[i]) ? ' ' : context->facts->text[i];
    if (c != ' ' || code->len == 0 || code->str[code->len - 1] != ' ') g_string_append_c(code, c);
  }
  g_autofree char *valid = g_utf8_make_valid(code->str, (gssize)code->len);
  return strings_add(context->strings, valid, strlen(valid));
}

static uint16_t advice_for(const Facts *facts, const Event *event, const char *fallback) {
  bool is_libtorch = event->library == LIBRARY_TORCH && facts->language != LANGUAGE_PYTHON;
  return advice_fitted(event->advice ? event->advice : advice_called(fallback),
                       is_libtorch ? "libtorch" : LIBRARY_INFO[event->library].name,
                       use_of_event(facts, event));
}

Stall *report_event(RuleContext *context, Event *event, const char *advice) {
  const Facts *facts = context->facts;
  uint32_t start = start_of(facts, event), end = event->fact->end;
  Stall stall = {
      .rule = context->rule,
      .certainty = event->certainty,
      .when = event->when,
      .anywhere_if_listed = event->anywhere_if_listed,
      .is_check = event->is_check,
      .is_assumed = event->is_assumed,
      .advice = advice_for(facts, event, advice),
      .library = event->library,
      .region = outline_region_at(context->outline, start),
      .line = facts_line_at(facts, start),
      .column = facts_column_at(facts, start),
      .end_line = facts_line_at(facts, end),
      .end_column = facts_column_at(facts, end),
      .code = add_code(context, start, end),
  };
  Text line = facts_line_text(facts, stall.line);
  stall.source = strings_add(context->strings, line.start, MIN(line.size, LONGEST_SOURCE));
  event->is_claimed = true;
  g_array_append_val(context->stalls, stall);
  return &g_array_index(context->stalls, Stall, context->stalls->len - 1);
}
