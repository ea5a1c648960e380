// Numba's kernels, reductions and ufuncs, as values and as callees.
#include "check/values/evaluator.h"

// Numba copies a host array up, waits for the
// kernel, and copies it back. On a stream, the copies of a pinned one are only queued.
static void note_kernel(Evaluator *ev, Fact *call, const Operands *operands, bool has_stream) {
  const ApiRow *row = construct_row(ev, "[launch]", value_array(LIBRARY_NUMBA, PLACE_DEVICE));
  ev->computes = ev->has_launched = true;
  for (int i = 0; i < operands->count; i++) {
    Value sent = operands->at[i].value;
    bool is_numpy = sent.library == LIBRARY_NUMPY || sent.library == LIBRARY_NUMBA;
    if (!value_is_sure_array(sent) || !is_numpy || !place_is_host(sent.place) || sent.rank == 0 ||
        (sent.pinned && has_stream))
      continue;
    sent.downloaded = true;
    note_upload(ev, call, certainty_on_host(sent), sent, row);
    return;
  }
}

// `kernel[grid, block](…)` or `kernel.forall(n)(…)`.
void note_configured_launch(Evaluator *ev, Fact *call, const Operands *operands) {
  const ApiRow *maker = callee_row(ev, call + 1);
  size_t parts = fact_child_count(call + 1);
  if (call[1].kind == FACT_INDEX ? parts < 3 : !maker || maker->effect != EFFECT_LAUNCH) return;
  note_kernel(ev, call, operands, parts > 3);
}

Value kernel_value(Sort sort) {
  Value kernel = value_of(KIND_OBJECT);
  kernel.sort = sort;
  return kernel;
}

Value decorated_kernel(Evaluator *ev, Fact *function) {
  if (!(ev->program->libraries >> LIBRARY_NUMBA & 1)) return value_of(KIND_NOTHING);
  g_autoptr(GString) path = g_string_new("");
  for (Fact *decorator = function - 1;
       decorator > ev->facts->root && decorator->kind == FACT_DECORATOR; decorator--) {
    const char *text = ev->facts->text + decorator->start + 1;
    size_t size = 0;
    while (decorator->start + 1 + size < decorator->end && text[size] != '(') size++;
    g_autofree char *name = g_strndup(text, size);
    program_expand(ev->program, name, path);
    const ApiRow *row = program_find_path(ev->program, "", path->str);
    if (row && (row->sort == SORT_KERNEL || row->sort == SORT_REDUCTION) &&
        (!row->text || fact_text_contains(ev->facts, decorator, row->text)))
      return kernel_value(row->sort == SORT_KERNEL ? SORT_MADE_KERNEL : SORT_MADE_REDUCTION);
  }
  return value_of(KIND_NOTHING);
}

Value call_kernel(Evaluator *ev, Fact *call, const Operands *operands, Value kernel) {
  Value on_device = value_array(LIBRARY_NUMBA, PLACE_LIKELY_DEVICE);
  if (value_is_among(kernel, SORTED(REDUCTION) | SORTED(MADE_REDUCTION))) {
    if (!operand_find(operands, (ArgumentRef){3, 3, "res"}))
      add_event(ev, EVENT_DOWNLOAD, call, CERTAINTY_KNOWN, construct_row(ev, "[call]", on_device));
    return value_of(KIND_NUMBER);
  }
  note_kernel(ev, call, operands, false);
  Value given = array_from(operands->at, operands->count);
  return given.kind == KIND_ARRAY ? given : value_of(KIND_UNKNOWN);
}
