#include "port/analyze.h"

#include "port/sources/names.h"
#include "port/sources/symbols.h"

// Operations for each access to global memory, between which the source alone does not tell.
enum {
  MEMORY_BOUND_UP_TO = 4,
  COMPUTE_BOUND_FROM = 20,
  ASSUMED_ITERATIONS = 16,
  LOOPS_COUNTED = 4
};

typedef struct {
  double operations, accesses;
  int callee;  // a function whose work is not counted, or -1
} Work;

static int statement_end(const Tokens *tokens, int i) {
  return token_skip(tokens, token_find(tokens, i, "{ ;")) - 1;
}

static void count_work(const PortFile *file, int first, int last, int loops, Work *work) {
  const Tokens *tokens = file->tokens;
  double weight = 1;
  for (int level = 0; level < loops; level++) weight *= ASSUMED_ITERATIONS;
  for (int i = first; i <= last; i++) {
    const Symbol *symbol = symbol_at(file, i);
    if (token_in(tokens, i, "for while") && loops < LOOPS_COUNTED) {
      int body = token_skip(tokens, i + 1);
      i = MIN(statement_end(tokens, body), last);
      count_work(file, body, i, loops + 1, work);
    } else if (token_is(tokens, i, "[")) {
      i = token_skip(tokens, i) - 1;  // addresses are not the work
    } else if (token_in(tokens, i, "threadIdx blockIdx")) {
      i = MAX(i, token_find(tokens, i, "; ,") - 1);
    } else if (symbol && symbol->kind == SYMBOL_PARAMETER && token_in(tokens, i + 1, "[ ->")) {
      work->accesses += weight;
    } else if (symbol && symbol->kind == SYMBOL_FUNCTION && symbol->first > symbol->last) {
      work->callee = i;
    } else if (token_in(tokens, i, "+ - * / % ^ += -= *= /= ^= fmaf fma")) {
      work->operations += weight;
    } else if (token_in(tokens, i,
                        "exp expf __expf log logf __logf sin sinf cos cosf pow powf sqrt sqrtf "
                        "rsqrtf tanhf erff")) {
      work->operations += 8 * weight;
    }
  }
}

static KernelFacts describe_kernel(const PortFile *file, const Kernel *kernel) {
  Work work = {.callee = -1};
  count_work(file, kernel->body, (int)token_at(file->tokens, kernel->body)->partner, 0, &work);
  double ratio = work.accesses ? work.operations / work.accesses : 0;
  g_autofree char *callee = token_dup(file->tokens, work.callee);
  Bound bound = ratio >= COMPUTE_BOUND_FROM                                ? BOUND_COMPUTE
                : ratio <= MEMORY_BOUND_UP_TO && work.accesses && !*callee ? BOUND_MEMORY
                                                                           : BOUND_UNKNOWN;
  char *reason =
      !work.accesses ? g_strdup("it indexes none of its arguments")
      : *callee && ratio < COMPUTE_BOUND_FROM
          ? g_strdup_printf("it calls %s, whose work is not counted", callee)
          : g_strdup_printf("about %.1f operations for each access to global memory", ratio);
  return (KernelFacts){intern_taken(token_dup(file->tokens, kernel->name)), intern_taken(reason),
                       file_line_of(file, token_at(file->tokens, kernel->name)->start), bound};
}

static bool shards_over_devices(const PortFile *file, int i) {
  const Tokens *tokens = file->tokens;
  Text name = token_text(tokens, i);
  if (text_starts(name, "cudaMemcpyPeer") || text_starts(name, "ncclCommInit") ||
      text_in(name, "cudaDeviceEnablePeerAccess cuCtxEnablePeerAccess cufftXtSetGPUs")) {
    return true;
  }
  if (!text_is(name, "cudaSetDevice")) return false;
  for (int at = i + 2; at < token_skip(tokens, i + 1) - 1; at++) {
    const Symbol *device = symbol_at(file, at);
    if (device && device->changes && token_is(device->file->tokens, device->declaration - 2, "for"))
      return true;
  }
  return constant_is(file, i + 2, token_skip(tokens, i + 1) - 2, 1);
}

static void count_library(Analysis *analysis, const PortFile *file, int i) {
  g_autofree char *name = included_name(file->tokens, i);
  const HeaderRow *header = name && !file_includes_own(file, i) ? header_find(name) : NULL;
  if (!header || text_in(text_of(header->library), "runtime driver")) return;
  const char *library = intern(header->library);
  if (!g_ptr_array_find(analysis->libraries, library, NULL))
    g_ptr_array_add(analysis->libraries, (char *)library);
}

static void take_inventory(PortFile *file, Analysis *analysis) {
  const Tokens *tokens = file->tokens;
  for (int i = 0; i < tokens->count; i++) {
    Text text = token_text(tokens, i);
    Kernel kernel;
    NameRow row;
    if (kernel_at(tokens, i, &kernel) && kernel.body >= 0) {
      KernelFacts facts = describe_kernel(file, &kernel);
      g_array_append_val(file->kernels, facts);
    } else if (tokens->items[i].kind == TOKEN_HEADER) {
      count_library(analysis, file, i);
    } else if (token_is(tokens, i + 1, "(") && name_find(text, &row) && !symbol_at(file, i)) {
      char *name = (char *)intern_taken(text_dup(text));
      int calls = GPOINTER_TO_INT(g_tree_lookup(analysis->apis, name));
      g_tree_insert(analysis->apis, name, GINT_TO_POINTER(calls + 1));
    }
    if (!analysis->multi_gpu_reason && token_is_name(tokens, i) && shards_over_devices(file, i)) {
      analysis->multi_gpu_reason =
          intern_taken(g_strdup_printf("%.*s at %s:%d", (int)text.size, text.start, file->name,
                                       file_line_of(file, tokens->items[i].start)));
    }
  }
  analysis->lines += (int)file->line_starts->len;
  analysis->kernels += (int)file->kernels->len;
}

static void add_bound(Analysis *analysis, const Sources *sources) {
  int all = analysis->kernels, memory = 0, compute = 0;
  analysis->bound_reason = "there is no kernel";
  FOR_EACH(PortFile, file, sources->files) {
    FOR_ITEMS(KernelFacts, kernel, file->kernels) {
      memory += kernel->bound == BOUND_MEMORY;
      compute += kernel->bound == BOUND_COMPUTE;
      analysis->bound_reason = kernel->reason;
    }
  }
  analysis->bound = 2 * memory > all    ? BOUND_MEMORY
                    : 2 * compute > all ? BOUND_COMPUTE
                                        : BOUND_UNKNOWN;
  if (all > 1) {
    analysis->bound_reason = intern_taken(g_strdup_printf(
        "of %d kernels, %d look memory-bound and %d compute-bound", all, memory, compute));
  }
}

static int compare_strings(const void *a, const void *b) {
  return g_strcmp0(a, b);
}

void analyze_sources(Analysis *analysis, const Sources *sources) {
  *analysis = (Analysis){.apis = g_tree_new(compare_strings),
                         .libraries = g_ptr_array_new(),
                         .unsupported = g_ptr_array_new(),
                         .predictions = g_array_new(FALSE, FALSE, sizeof(Prediction))};
  FOR_EACH(PortFile, file, sources->files) take_inventory(file, analysis);
  add_bound(analysis, sources);
}

void analysis_clear(Analysis *analysis) {
  if (!analysis->apis) return;
  g_tree_unref(analysis->apis);
  g_ptr_array_unref(analysis->libraries);
  g_ptr_array_unref(analysis->unsupported);
  g_array_unref(analysis->predictions);
}
