#include "port/optimize.h"

#include <string.h>

#include "port/events.h"
#include "port/sources/symbols.h"
#include "port/tree.h"
#include "syntax/edit.h"

// The kinds go from the safest to the riskiest. Each retry gives up the last.
typedef struct {
  const PortFile *file;  // the ported text
  const Tokens *tokens;
  GArray *edits[PROPOSAL_KINDS];
  GArray *proposals;
  GHashTable *uses;  // a kernel's name to its Uses
} Optimizer;

typedef struct {
  int mentions;
  GArray *launches;  // of Launch
} Uses;

static void uses_free(Uses *uses) {
  g_array_unref(uses->launches);
  g_free(uses);
}

static Uses *uses_of(const Optimizer *optimizer, int name) {
  g_autofree char *text = token_dup(optimizer->tokens, name);
  return g_hash_table_lookup(optimizer->uses, text);
}

static void find_uses(Optimizer *optimizer, const GArray *kernels) {
  FOR_ITEMS(KernelFacts, kernel, kernels) {
    Uses uses = {0, g_array_new(FALSE, FALSE, sizeof(Launch))};
    g_hash_table_insert(optimizer->uses, (char *)kernel->name, g_memdup2(&uses, sizeof uses));
  }
  for (int i = 0; i < optimizer->tokens->count; i++) {
    Launch launch;
    Uses *uses = token_is_name(optimizer->tokens, i) ? uses_of(optimizer, i) : NULL;
    if (uses) uses->mentions++;
    if (launch_at(optimizer->tokens, i, &launch) && (uses = uses_of(optimizer, launch.name)))
      g_array_append_val(uses->launches, launch);
  }
}

static void propose(Optimizer *optimizer, ProposalKind kind, const Kernel *kernel, int at,
                    char *change, const char *reason) {
  Proposal proposal = {
      kind, intern_taken(token_dup(optimizer->tokens, kernel->name)), intern_taken(change), reason,
      .line = file_line_of(optimizer->file, token_at(optimizer->tokens, at)->start)};
  g_array_append_val(optimizer->proposals, proposal);
}

static void surround(Optimizer *optimizer, ProposalKind kind, int first, int last,
                     const char *after) {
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
  const Uses *uses = uses_of(optimizer, kernel->name);
  if (!uses) return 0;
  int64_t largest = 0;
  // Mentions that are neither its definition nor a launch of known size.
  int unexplained = uses->mentions - 1;
  FOR_ITEMS(Launch, launch, uses->launches) {
    int64_t threads = launch_threads(optimizer->file, launch) *
                      (merges_blocks(optimizer, kernel, launch) ? 2 : 1);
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

// Each kernel's plain name to its Resources.
static GHashTable *index_resources(const Verdict *verdict) {
  GHashTable *by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  FOR_ITEMS(Resources, resources, verdict->is_unit ? verdict->compilation->resources : NULL) {
    g_autofree char *name = g_strndup(resources->kernel, strcspn(resources->kernel, "<"));
    const char *colon = strrchr(name, ':');
    g_hash_table_insert(by_name, g_strdup(colon ? colon + 1 : name), resources);
  }
  return by_name;
}

static void record_attempt(const Optimizer *optimizer, ProposalKind last_kind,
                           const Verdict *result) {
  g_autoptr(GHashTable) resources = index_resources(result);
  FOR_ITEMS(Proposal, proposal, optimizer->proposals) {
    if (proposal->kind > last_kind) continue;
    proposal->kept = result->status == STATUS_VERIFIED;
    proposal->origin = result->origin;
    proposal->outcome = result->reason;
    proposal->after = g_hash_table_lookup(resources, proposal->kernel);
  }
}

static void try_proposals(const Optimizer *optimizer, PortFile *file, Verifier *verifier,
                          const PortOptions *options) {
  Optimization *record = &file->optimization;
  for (int kind = PROPOSAL_KINDS - 1; kind >= 0 && record->attempts <= options->retries; kind--) {
    if (!optimizer->edits[kind]->len) continue;
    if (record->attempts++) event_emit(options, "optimize", "retrying", file->name);
    g_autoptr(GString) text = apply_kinds(optimizer, kind);
    Verdict result = verifier_try(verifier, file, text, false);
    record_attempt(optimizer, kind, &result);
    if (result.status != STATUS_VERIFIED) continue;
    file->optimized = g_steal_pointer(&text);
    record->outcome = result.outcome;
    return;
  }
}

static void optimize_file(PortFile *file, Verifier *verifier, const PortOptions *options) {
  g_autoptr(GBytes) content = g_bytes_new_static(file->ported->str, file->ported->len);
  g_autoptr(Sources) ported = sources_of_text(file->path, content, NULL);
  if (!ported) return;
  const PortFile *reread = ported->files->pdata[0];
  g_autoptr(GArray) proposals = g_array_new(FALSE, FALSE, sizeof(Proposal));
  g_autoptr(GHashTable) uses =
      g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)uses_free);
  Optimizer optimizer = {
      reread, reread->tokens, {edits_new(), edits_new(), edits_new()}, proposals, uses};
  find_uses(&optimizer, file->kernels);
  find_proposals(&optimizer);
  g_autoptr(GHashTable) resources = index_resources(&file->verdict);
  FOR_ITEMS(Proposal, proposal, proposals) {
    proposal->before = g_hash_table_lookup(resources, proposal->kernel);
  }
  if (proposals->len) file->optimization.proposals = g_array_ref(proposals);
  if (file->verdict.status == STATUS_VERIFIED) try_proposals(&optimizer, file, verifier, options);
  for (int kind = 0; kind < PROPOSAL_KINDS; kind++) g_array_unref(optimizer.edits[kind]);
}

void optimize_sources(Sources *sources, Verifier *verifier, const PortOptions *options) {
  g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
  FOR_EACH(PortFile, file, sources->files) g_hash_table_add(names, (char *)file->name);
  FOR_EACH(PortFile, file, sources->files) {
    g_autofree char *second = optimized_name(file->name);
    bool is_done = g_hash_table_contains(names, second) || strstr(file->name, ".optimized.");
    if (file->kernels->len && !file->is_header && !is_done) optimize_file(file, verifier, options);
  }
}
