#include "port/optimize.h"

#include <string.h>

#include "port/events.h"
#include "port/fields.h"
#include "port/sources/symbols.h"
#include "port/tree.h"
#include "syntax/edit.h"

// From the safest to the riskiest. Each retry gives up the last kind.
typedef enum { LAUNCH_BOUNDS, LDS_PADDING, BLOCK_SIZE, KIND_COUNT } Kind;
static const char *const KIND_NAMES[] = {"launch-bounds", "lds-padding", "block-size"};

typedef struct {
  const PortFile *file;  // the ported text
  const Tokens *tokens;
  GArray *edits[KIND_COUNT];
  json_t *proposals;
} Optimizer;

static void propose(Optimizer *optimizer, Kind kind, const Kernel *kernel, int at, char *change,
                    const char *reason) {
  json_array_append_new(
      optimizer->proposals,
      json_pack("{ss,so,si,so,ss,sb,ss}", "kind", KIND_NAMES[kind], "kernel",
                json_take_text(token_dup(optimizer->tokens, kernel->name)), "line",
                file_line_of(optimizer->file, token_at(optimizer->tokens, at)->start), "change",
                json_take_text(change), "reason", reason, "kept", false, "origin", "estimated"));
}

static void surround(Optimizer *optimizer, Kind kind, int first, int last, const char *after) {
  size_t start = token_at(optimizer->tokens, first)->start,
         end = token_at(optimizer->tokens, last)->end;
  if (first < last) {
    edits_add(optimizer->edits[kind], start, start, "(");
    edits_add(optimizer->edits[kind], end, end, ")");
  }
  edits_add(optimizer->edits[kind], end, end, after);
}

static int count_in_body(const Tokens *tokens, const Kernel *kernel, const char *words) {
  int count = 0;
  for (int i = kernel->body; i < (int)token_at(tokens, kernel->body)->partner; i++)
    count += token_in(tokens, i, words);
  return count;
}

// Two blocks can become one if the kernel knows its block only through one global index.
static bool merges_blocks(Optimizer *optimizer, const Kernel *kernel, const Launch *launch) {
  const Tokens *tokens = optimizer->tokens;
  int64_t threads, blocks;
  int grid_first, grid_last, first, last;
  if (!launch_argument(tokens, launch, 0, &grid_first, &grid_last) ||
      !launch_argument(tokens, launch, 1, &first, &last) ||
      !constant_value(optimizer->file, first, last, &threads) || threads % 64 != 32 ||
      threads > 512 || !constant_value(optimizer->file, grid_first, grid_last, &blocks) ||
      blocks % 2 || count_in_body(tokens, kernel, "blockIdx") != 1 ||
      !count_in_body(tokens, kernel, "blockDim") ||
      count_in_body(tokens, kernel, "__shared__ __syncthreads") || kernel->bounds >= 0) {
    return false;
  }
  surround(optimizer, BLOCK_SIZE, grid_first, grid_last, " / 2");
  surround(optimizer, BLOCK_SIZE, first, last, " * 2");
  propose(optimizer, BLOCK_SIZE, kernel, first,
          g_strdup_printf("half as many blocks, of %d threads", (int)threads * 2),
          "each block leaves half of a 64-lane wavefront idle");
  return true;
}

// Returns the largest block of all the kernel's launches, or 0 if one is unknown.
static int64_t propose_block_sizes(Optimizer *optimizer, const Kernel *kernel) {
  const Tokens *tokens = optimizer->tokens;
  Text name = token_text(tokens, kernel->name);
  int64_t largest = 0;
  int unexplained = -1;  // mentions that are neither its definition nor a launch of known size
  for (int i = 0; i < tokens->count; i++) {
    Launch launch;
    unexplained += text_equal(token_text(tokens, i), name);
    if (!launch_at(tokens, i, &launch) || !text_equal(token_text(tokens, launch.name), name))
      continue;
    int64_t threads = launch_threads(optimizer->file, &launch) *
                      (merges_blocks(optimizer, kernel, &launch) ? 2 : 1);
    unexplained -= threads > 0;
    largest = MAX(largest, threads);
  }
  return unexplained ? 0 : largest;
}

static void propose_launch_bounds(Optimizer *optimizer, const Kernel *kernel, int64_t threads) {
  if (!threads || threads >= 1024 || kernel->bounds >= 0) return;
  size_t at = token_at(optimizer->tokens, kernel->name)->start;
  g_autofree char *text = g_strdup_printf("__launch_bounds__(%d) ", (int)threads);
  edits_add(optimizer->edits[LAUNCH_BOUNDS], at, at, text);
  propose(optimizer, LAUNCH_BOUNDS, kernel, kernel->name, g_strchomp(g_strdup(text)),
          "without it the compiler budgets registers for blocks of 1024 threads");
}

// Whether lanes go down a column of the array, and nothing depends on its layout.
static bool is_read_by_column(const Optimizer *optimizer, const Symbol *array) {
  const Tokens *tokens = optimizer->tokens;
  bool by_column = false;
  for (int i = array->name + 1; i < array->scope_end; i++) {
    if (symbol_at(optimizer->file, i) != array) continue;
    int second = token_skip(tokens, i + 1);
    if (!token_is(tokens, i + 1, "[") || !token_is(tokens, second, "[") ||
        token_is(tokens, i - 1, "&"))
      return false;
    const Symbol *row = symbol_at(optimizer->file, i + 2);
    Text index = row && row->file == optimizer->file ? tokens_text(tokens, row->first, row->last)
                                                     : tokens_text(tokens, i + 2, second - 2);
    by_column |= text_mentions(index, "threadidx.x");
  }
  return by_column;
}

static void propose_padding(Optimizer *optimizer, const Kernel *kernel) {
  const Tokens *tokens = optimizer->tokens;
  for (int i = kernel->body; i < (int)token_at(tokens, kernel->body)->partner; i++) {
    const Symbol *array = token_is(tokens, i + 1, "[") ? symbol_at(optimizer->file, i) : NULL;
    if (!array || array->name != i || !symbol_declared_with(array, "__shared__")) continue;
    int open = token_skip(tokens, i + 1), close = token_skip(tokens, open) - 1;
    int64_t width;
    if (!token_is(tokens, open, "[") || token_is(tokens, close + 1, "[") ||
        !constant_value(optimizer->file, open + 1, close - 1, &width) || width % 16 ||
        !is_read_by_column(optimizer, array)) {
      continue;
    }
    surround(optimizer, LDS_PADDING, open + 1, close - 1, " + 1");
    g_autofree char *name = token_dup(tokens, i);
    propose(optimizer, LDS_PADDING, kernel, i,
            g_strdup_printf("rows of %d elements in %s", (int)width + 1, name),
            "lanes that go down one of its columns meet in the same LDS banks");
  }
}

static void find_proposals(Optimizer *optimizer) {
  for (int i = 0; i < optimizer->tokens->count; i++) {
    Kernel kernel;
    if (!kernel_at(optimizer->tokens, i, &kernel) || kernel.body < 0) continue;
    propose_launch_bounds(optimizer, &kernel, propose_block_sizes(optimizer, &kernel));
    propose_padding(optimizer, &kernel);
  }
}

static GString *apply_kinds(const Optimizer *optimizer, int last_kind) {
  g_autoptr(GArray) edits = edits_new();
  for (int kind = 0; kind <= last_kind; kind++) {
    for (unsigned i = 0; i < optimizer->edits[kind]->len; i++) {
      const Edit *edit = &g_array_index(optimizer->edits[kind], Edit, i);
      edits_add(edits, edit->start, edit->end, edit->text);
    }
  }
  return edits_apply(edits, optimizer->tokens->source);
}

static void attach_resources(json_t *proposal, const char *key, const json_t *result) {
  const char *kernel = field_text(proposal, "kernel");
  FOR_EACH_JSON(figures, json_object_get(result, "resources")) {
    Text name = text_of(field_text(figures, "kernel"));
    name.size = strcspn(name.start, "<");
    const char *colon = memrchr(name.start, ':', name.size);
    if (colon) name = (Text){colon + 1, name.start + name.size - colon - 1};
    if (text_is(name, kernel)) json_object_set(proposal, key, figures);
  }
}

static void record_attempt(const Optimizer *optimizer, int last_kind, const json_t *result) {
  FOR_EACH_JSON(proposal, optimizer->proposals) {
    for (int kind = 0; kind <= last_kind; kind++) {
      if (!field_is(proposal, "kind", KIND_NAMES[kind])) continue;
      json_object_set(proposal, "kept", json_boolean(field_true(result, "verified")));
      json_object_set(proposal, "origin", json_object_get(result, "origin"));
      json_object_set(proposal, "outcome", json_object_get(result, "reason"));
      attach_resources(proposal, "after", result);
    }
  }
}

static void try_proposals(const Optimizer *optimizer, PortFile *file, Verifier *verifier,
                          const PortOptions *options, json_t *record) {
  for (int kind = KIND_COUNT - 1; kind >= 0 && field_count(record, "attempts") <= options->retries;
       kind--) {
    if (!optimizer->edits[kind]->len) continue;
    if (field_count(record, "attempts")) event_emit(options, "optimize", "retrying", file->name);
    field_add(record, "attempts", 1);
    g_autoptr(GString) text = apply_kinds(optimizer, kind);
    json_auto_t *result = verifier_try(verifier, file, text, false);
    record_attempt(optimizer, kind, result);
    if (!field_true(result, "verified")) continue;
    file->optimized = g_steal_pointer(&text);
    json_object_set_new(record, "output", json_take_text(optimized_name(file->name)));
    json_object_set(record, "performance", json_object_get(result, "performance"));
    return;
  }
}

static bool is_or_has_optimized(const Sources *sources, const PortFile *file) {
  g_autofree char *second = optimized_name(file->name);
  FOR_EACH(PortFile, other, sources->files) {
    if (strcmp(other->name, second) == 0) return true;
  }
  return strstr(file->name, ".optimized.") != NULL;
}

static void optimize_file(PortFile *file, Verifier *verifier, const PortOptions *options) {
  g_autoptr(GBytes) content = g_bytes_new_static(file->ported->str, file->ported->len);
  g_autoptr(Sources) ported = sources_of_text(file->path, content, NULL);
  if (!ported) return;
  const PortFile *reread = ported->files->pdata[0];
  json_auto_t *proposals = json_array();
  Optimizer optimizer = {
      reread, reread->tokens, {edits_new(), edits_new(), edits_new()}, proposals};
  find_proposals(&optimizer);
  json_auto_t *record = json_pack("{sO,si}", "proposals", proposals, "attempts", 0);
  FOR_EACH_JSON(proposal, proposals) attach_resources(proposal, "before", file->entry);
  if (json_array_size(proposals)) json_object_set(file->entry, "optimization", record);
  if (verifier && field_true(file->entry, "verified"))
    try_proposals(&optimizer, file, verifier, options, record);
  for (int kind = 0; kind < KIND_COUNT; kind++) g_array_unref(optimizer.edits[kind]);
}

void optimize_sources(Sources *sources, Verifier *verifier, const PortOptions *options) {
  FOR_EACH(PortFile, file, sources->files) {
    bool has_kernels = json_array_size(json_object_get(file->entry, "kernels")) > 0;
    if (has_kernels && !file->is_header && !is_or_has_optimized(sources, file))
      optimize_file(file, verifier, options);
  }
}
