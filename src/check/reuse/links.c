// If every edited file has the slice that it had, the links are the same but for their numbers.
#include "check/project/cache.h"
#include "check/reuse/kept.h"

static void edit_clear(void *item) {
  Edit *edit = item;
  slice_clear(&edit->before);
  slice_clear(&edit->after);
}

void reuse_free(Reuse *reuse) {
  if (reuse->file) g_mapped_file_unref(reuse->file);
  if (reuse->flows) g_mapped_file_unref(reuse->flows);
  vector_clear(&reuse->slot_moves);
  g_array_unref(reuse->edits);
  g_free(reuse);
}

// False if the cache no longer has a file as it was linked.
static bool find_edits(Reuse *reuse) {
  FOR_EACH_UNIT(unit, reuse->project) {
    unit->module = kept_unit(reuse, unit)->module;
    uint64_t linked = kept_unit(reuse, unit)->content_hash;
    if (unit->summary.content_hash == linked) continue;
    Edit edit = {.unit = unit, .earlier = cache_find(reuse->project->cache, unit->file->path)};
    if (!edit.earlier || edit.earlier->content_hash != linked ||
        edit.earlier->is_cold != unit->summary.is_cold)
      return false;
    g_array_append_val(reuse->edits, edit);
  }
  return true;
}

static bool slices_are_unchanged(Reuse *reuse, Lexicon lexicon) {
  for (guint i = 0; i < reuse->edits->len; i++)
    slice_note_names(&g_array_index(reuse->edits, Edit, i).unit->summary.outline, lexicon);
  for (guint i = 0; i < reuse->edits->len; i++) {
    Edit *edit = &g_array_index(reuse->edits, Edit, i);
    edit->before = slice_new(&edit->earlier->outline, edit->unit->module, lexicon);
    edit->after = slice_new(&edit->unit->summary.outline, edit->unit->module, lexicon);
    if (!edit->after.hash || edit->before.hash != edit->after.hash) return false;
  }
  return true;
}

// These fill in, for each old number, the new one.
static void map_range(uint32_t *map, uint32_t before, uint32_t after, size_t count) {
  for (uint32_t i = 0; i < count; i++) map[before + i] = after + i;
}

static void map_listed(uint32_t *map, uint32_t first_before, const Vector *before,
                       uint32_t first_after, const Vector *after) {
  for (uint32_t i = 0; i < before->len; i++)
    map[first_before + slice_item(before, i)] = first_after + slice_item(after, i);
}

static void take_function_links(Reuse *reuse, const Unit *unit, const Edit *edit) {
  const FunctionLinks *kept = reuse->kept.links.at + kept_unit(reuse, unit)->first_function;
  FunctionLinks *links = reuse->project->links + unit->first_function;
  for (size_t i = 0; i < unit->summary.outline.functions.count; i++)
    links[i] = edit ? (FunctionLinks){.root = unit->summary.outline.functions.at[i].root} : kept[i];
  for (uint32_t i = 0; edit && i < edit->before.functions.len; i++)
    links[slice_item(&edit->after.functions, i)] = kept[slice_item(&edit->before.functions, i)];
}

static void map_functions(const Reuse *reuse, const Unit *unit, const Edit *edit,
                          uint32_t *functions) {
  uint32_t first = kept_unit(reuse, unit)->first_function;
  if (edit) {
    map_listed(functions, first, &edit->before.functions, unit->first_function,
               &edit->after.functions);
  } else {
    map_range(functions, first, unit->first_function, unit->summary.outline.functions.count);
  }
}

static void move_listed(Vector *moves, uint32_t first_before, const Vector *before,
                        uint32_t first_after, const Vector *after) {
  for (uint32_t i = 0; i < before->len; i++)
    moves_add(moves, first_before + slice_item(before, i), first_after + slice_item(after, i), 1);
}

static void move_slots(const Reuse *reuse, const Unit *unit, const Edit *edit, Vector *inputs,
                       Vector *outputs) {
  const KeptUnit *kept = kept_unit(reuse, unit);
  const OutlineHead *head = unit->summary.outline.head.at;
  if (edit) {
    move_listed(inputs, kept->first_input, &edit->before.inputs, unit->first_input,
                &edit->after.inputs);
    move_listed(outputs, kept->first_output, &edit->before.outputs, unit->first_output,
                &edit->after.outputs);
  } else {
    moves_add(inputs, kept->first_input, unit->first_input, head->input_count);
    moves_add(outputs, kept->first_output, unit->first_output, head->output_count);
  }
}

static void move_sites(Edge *edge, const Edge *end, const Edit *edit) {
  const Outline *before = &edit->earlier->outline;
  g_autofree uint32_t *sites = g_new0(
      uint32_t, before->calls.count + before->field_uses.count + before->callbacks.count + 1);
  map_listed(sites, 0, &edit->before.sites, 0, &edit->after.sites);
  for (; edge < end; edge++) {
    edge->site = sites[edge->site];
    CallSite place = outline_site(&edit->unit->summary.outline, edge->site);
    edge->region = place.region;
    edge->line = place.line;
  }
}

static void take_edges(Reuse *reuse, const uint32_t *functions) {
  Project *project = reuse->project;
  const Kept *kept = &reuse->kept;
  g_array_append_vals(project->groups, kept->groups.at, kept->groups.count);
  FOR_EACH_IN(uint32_t, member, kept->group_members)
  g_array_append_val(project->group_members, functions[*member]);
  g_array_append_vals(project->edges, kept->edges.at, kept->edges.count);
  if (project->edges->len == 0) return;
  Edge *edge = (Edge *)project->edges->data, *end = edge + project->edges->len;
  for (Edge *each = edge; each < end; each++) {
    each->caller = functions[each->caller];
    if (each->kind != EDGE_BY_NAME) each->callee = functions[each->callee];
  }
  for (guint i = 0; i < reuse->edits->len; i++) {
    const Edit *edit = &g_array_index(reuse->edits, Edit, i);
    while (edge < end && project->unit_of_function[edge->caller] < edit->unit) edge++;
    Edge *first = edge;
    while (edge < end && project->unit_of_function[edge->caller] == edit->unit) edge++;
    move_sites(first, edge, edit);
  }
}

static void take_links(Reuse *reuse) {
  Project *project = reuse->project;
  const KeptHead *head = reuse->kept.head.at;
  g_autofree uint32_t *functions = g_new0(uint32_t, head->function_count + 1);
  g_auto(Vector) slots = {0}, inputs = {0};
  moves_add(&slots, 0, 0, FIXED_SLOT_COUNT);
  project->first_option = project->first_pool + (head->first_option - head->first_pool);
  project->slot_count = project->first_pool + (head->slot_count - head->first_pool);
  guint next = 0;
  FOR_EACH_UNIT(unit, project) {
    bool is_edited =
        next < reuse->edits->len && g_array_index(reuse->edits, Edit, next).unit == unit;
    const Edit *edit = is_edited ? &g_array_index(reuse->edits, Edit, next++) : NULL;
    map_functions(reuse, unit, edit, functions);
    move_slots(reuse, unit, edit, &inputs, &slots);
    take_function_links(reuse, unit, edit);
  }
  take_edges(reuse, functions);
  for (uint32_t i = 0; i < inputs.len; i++) VECTOR_ADD(&slots, g_array_index(&inputs, Move, i));
  moves_add(&slots, head->first_pool, project->first_pool, head->slot_count - head->first_pool);
  reuse->slot_moves =
      moves_compose(reuse->kept.slot_moves.at, reuse->kept.slot_moves.count, &slots);
}

void reuse_flows(const Reuse *reuse) {
  g_autofree uint32_t *slots =
      moves_table(&reuse->slot_moves, reuse->kept.head.at->linked_slot_count);
  const Flow *linked = (const Flow *)g_mapped_file_get_contents(reuse->flows);
  size_t count = g_mapped_file_get_length(reuse->flows) / sizeof *linked;
  Vector *flows = &reuse->project->flows;
  vector_reserve(flows, count, sizeof *linked);
  for (size_t i = 0; i < count; i++)
    VECTOR_ADD(flows, ((Flow){slots[linked[i].from], slots[linked[i].to]}));
}

Reuse *reuse_links(Project *project) {
  g_autoptr(Reuse) reuse = g_new(Reuse, 1);
  *reuse = (Reuse){.project = project, .edits = g_array_new(FALSE, FALSE, sizeof(Edit))};
  g_array_set_clear_func(reuse->edits, edit_clear);
  if (!kept_load(reuse) || !find_edits(reuse)) return NULL;
  g_autofree uint8_t *uses = g_memdup2(reuse->kept.lexicon.at, reuse->kept.lexicon.count);
  if (!slices_are_unchanged(reuse, (Lexicon){uses, reuse->kept.lexicon.count})) return NULL;
  project->lexicon = (Lexicon){g_steal_pointer(&uses), reuse->kept.lexicon.count};
  take_links(reuse);
  return g_steal_pointer(&reuse);
}
