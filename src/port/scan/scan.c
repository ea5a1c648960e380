#include "port/scan/scan.h"

#include <string.h>

#include "port/scan/body.h"
#include "port/sources/branches.h"
#include "port/sources/constructs.h"
#include "port/translate/translate.h"

enum { DEEPEST_CALLS = 16 };

static unsigned warp_function_traits(const Tokens *tokens, int i, const WarpFunction *function) {
  if (function->kind == WARP_BARRIER) return WORTH_PARSING | HAS_BARRIER;
  if (function->kind == WARP_LANE_SET) return WORTH_PARSING | CROSSES_LANES | USES_LANE_SETS;
  // Whether a shuffle crosses depends on its width, which survey_shuffles() reads.
  return WORTH_PARSING |
         (function->kind >= WARP_VOTE && token_is(tokens, i + 1, "(") ? CROSSES_LANES : 0);
}

static unsigned traits_of_name(const Body *body, int i) {
  const Tokens *tokens = body->tokens;
  Text name = token_text(tokens, i);
  const WarpFunction *function = warp_function_find(name);
  Ptx ptx;
  if (function) return warp_function_traits(tokens, i, function);
  const Symbol *size = names_warp_size(name) ? symbol_at(body->file, i) : NULL;
  if (size ? size->is_warp_size : text_is(name, "warpSize")) return WORTH_PARSING | USES_WARP_SIZE;
  if (ptx_at(tokens, i, &ptx)) return ptx.lane ? WORTH_PARSING | CROSSES_LANES : 0;
  unsigned traits = text_starts(name, "warp32_") ? IS_PINNED : 0;
  if (text_mentions(name, "sync") || text_mentions(name, "barrier")) traits |= HAS_BARRIER;
  return traits | (names_lanes(name) ? WORTH_PARSING : 0);
}

// Whether the warp-synchronous rule could find anything: it needs volatile, a lock, or a test
// of 32.
static bool may_lack_barrier(const Body *body) {
  bool shares = false, has_32 = false;
  for (int i = body->head; i <= body->last; i++) {
    if (token_in(body->tokens, i, "volatile atomicCAS atomicExch")) return true;
    shares |= token_is(body->tokens, i, "__shared__");
    has_32 |= token_in(body->tokens, i, "32 31 16");
  }
  return shares && has_32;
}

static bool can_see(const Body *caller, const Body *callee) {
  return caller->file == callee->file ||
         g_ptr_array_find(caller->file->includes, callee->file, NULL);
}

static GPtrArray *bodies_named(GHashTable *by_name, const Tokens *tokens, int i) {
  char name[128];
  Text text = token_text(tokens, i);
  if (text.size >= sizeof name) return NULL;
  memcpy(name, text.start, text.size);
  name[text.size] = '\0';
  return g_hash_table_lookup(by_name, name);
}

static void read_body(Body *body, GHashTable *by_name) {
  body->own = may_lack_barrier(body) || names_lanes(token_text(body->tokens, body->name))
                  ? WORTH_PARSING
                  : 0;
  for (int i = body->first; i <= body->last; i++) {
    if (!token_is_name(body->tokens, i)) continue;
    body->own |= traits_of_name(body, i);
    GPtrArray *named = bodies_named(by_name, body->tokens, i);
    for (unsigned n = 0; named && n < named->len && n < 64; n++) {
      Body *callee = named->pdata[n];
      if (!callee->is_kernel && can_see(body, callee) &&
          !g_ptr_array_find(body->callees, callee, NULL))
        g_ptr_array_add(body->callees, callee);
    }
  }
}

static void mark_launched_kernels(const Body *body, GHashTable *by_name) {
  for (int i = body->first; body->own & USES_WARP_SIZE && i <= body->last; i++) {
    Launch launch;
    if (!launch_at(body->tokens, i, &launch) ||
        !(origin_of(body->file, launch.open, launch.close) & FROM_WARP_SIZE))
      continue;
    GPtrArray *named = bodies_named(by_name, body->tokens, launch.name);
    for (unsigned n = 0; named && n < named->len; n++) {
      Body *kernel = named->pdata[n];
      if (can_see(body, kernel)) kernel->own |= LAUNCHED_BY_WARP_SIZE | WORTH_PARSING;
    }
  }
}

static void spread_traits(GPtrArray *bodies) {
  FOR_EACH(Body, body, bodies) body->below = body->around = body->own;
  for (int round = 0, changed = 1; changed && round < 2 * DEEPEST_CALLS; round++) {
    changed = 0;
    FOR_EACH(Body, body, bodies) {
      FOR_EACH(Body, callee, body->callees) {
        changed |= (callee->below & ~body->below) || (body->around & ~callee->around);
        body->below |= callee->below;
        body->around |= callee->below;
        callee->around |= body->around;
      }
    }
  }
}

static GHashTable *index_by_name(const GPtrArray *bodies) {
  GHashTable *by_name =
      g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
  FOR_EACH(Body, body, bodies) {
    GPtrArray *named = bodies_named(by_name, body->tokens, body->name);
    if (!named)
      g_hash_table_insert(by_name, token_dup(body->tokens, body->name), named = g_ptr_array_new());
    g_ptr_array_add(named, body);
  }
  return by_name;
}

static bool launches_single_warps(const PortFile *file) {
  bool any = false;
  for (int i = 0; i < file->tokens->count; i++) {
    Launch launch;
    if (!launch_at(file->tokens, i, &launch)) continue;
    int64_t threads = launch_threads(file, &launch);
    if (threads == 0 || threads > 32) return false;
    any = true;
  }
  return any;
}

static int compare_findings(const void *left, const void *right) {
  const Finding *a = *(Finding *const *)left, *b = *(Finding *const *)right;
  if (a->line != b->line) return a->line - b->line;
  int by_hand = ((const Risk *)a)->fixable - ((const Risk *)b)->fixable;
  if (by_hand) return by_hand;
  return a->severity != b->severity ? (int)b->severity - (int)a->severity : a->column - b->column;
}

// A line has each rule once. Its mask or warpSize is mentioned only if nothing more specific is.
static bool is_redundant(const GPtrArray *findings, unsigned index) {
  const Finding *finding = findings->pdata[index];
  bool general =
      text_in(text_of(finding->rule), "wave-mask wave-size") && ((const Risk *)finding)->fixable;
  for (int step = -1; step <= 1; step += 2) {
    for (unsigned i = index + step; i < findings->len; i += step) {
      const Finding *other = findings->pdata[i];
      if (other->line != finding->line) break;
      if (strcmp(other->rule, finding->rule) == 0
              ? step < 0
              : general && other->severity >= finding->severity &&
                    !text_in(text_of(other->rule), "wave-mask wave-size")) {
        return true;
      }
    }
  }
  return false;
}

// What a build for AMD leaves out is no risk there.
static void drop_unbuilt_findings(PortFile *file) {
  if (!file->risks->len) return;
  g_autofree Branch *branches = branches_of_tokens(file->tokens);
  g_autoptr(GHashTable) unbuilt = g_hash_table_new(NULL, NULL);  // of lines
  for (int i = 0; i < file->tokens->count; i++) {
    if (branches[i] == BRANCH_NOT_AMD)
      g_hash_table_add(unbuilt, GINT_TO_POINTER(file_line_of(file, file->tokens->items[i].start)));
  }
  for (unsigned i = file->risks->len; i-- > 0;) {
    const Finding *finding = file->risks->pdata[i];
    if (g_hash_table_contains(unbuilt, GINT_TO_POINTER(finding->line)))
      g_ptr_array_remove_index(file->risks, i);
  }
}

static void tidy_findings(PortFile *file) {
  g_ptr_array_sort(file->risks, compare_findings);
  g_autoptr(GPtrArray) all = file->risks;
  g_autoptr(GPtrArray) dropped = g_ptr_array_new_with_free_func((GDestroyNotify)risk_free);
  g_ptr_array_set_free_func(all, NULL);
  file->risks = g_ptr_array_new_with_free_func((GDestroyNotify)risk_free);
  for (unsigned i = 0; i < all->len; i++)
    g_ptr_array_add(is_redundant(all, i) ? dropped : file->risks, all->pdata[i]);
}

static void survey(Body *body) {
  bool near_lanes = body->around & (CROSSES_LANES | USES_WARP_SIZE | WORTH_PARSING);
  bool has_indices = false;
  for (int i = body->first; near_lanes && !has_indices && i <= body->last; i++) {
    has_indices = token_in(body->tokens, i, "threadIdx blockDim");
  }
  if (!(body->below & WORTH_PARSING) && !has_indices) return;
  body_parse(body);
  survey_shuffles(body);
  survey_indices(body);
}

void scan_sources(Sources *sources) {
  g_autoptr(GPtrArray) bodies = g_ptr_array_new_with_free_func((GDestroyNotify)body_free);
  FOR_EACH(PortFile, file, sources->files) {
    if (support_file(strrchr(file->path, '/') + 1)) continue;
    unsigned first = bodies->len;
    bodies_find(file, bodies);
    bool one_warp = launches_single_warps(file);
    for (unsigned i = first; i < bodies->len; i++) ((Body *)bodies->pdata[i])->one_warp = one_warp;
    check_nvidia_only(file);
    check_outside_widths(file);
  }
  g_autoptr(GHashTable) by_name = index_by_name(bodies);
  FOR_EACH(Body, body, bodies) read_body(body, by_name);
  FOR_EACH(Body, body, bodies) mark_launched_kernels(body, by_name);
  spread_traits(bodies);
  FOR_EACH(Body, body, bodies) survey(body);
  spread_traits(bodies);
  FOR_EACH(Body, body, bodies) {
    check_shuffles(body);
    check_warp_calls(body);
    check_indices(body);
    check_sizes(body);
    check_barriers(body);
    check_launches(body, by_name);
  }
  FOR_EACH(PortFile, file, sources->files) {
    drop_unbuilt_findings(file);
    tidy_findings(file);
  }
}
