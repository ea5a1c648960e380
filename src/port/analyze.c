#include "port/analyze.h"

#include "port/fields.h"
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

static json_t *describe_kernel(const PortFile *file, const Kernel *kernel) {
  Work work = {.callee = -1};
  count_work(file, kernel->body, (int)token_at(file->tokens, kernel->body)->partner, 0, &work);
  double ratio = work.accesses ? work.operations / work.accesses : 0;
  g_autofree char *callee = token_dup(file->tokens, work.callee);
  const char *bound = ratio >= COMPUTE_BOUND_FROM                                ? "compute"
                      : ratio <= MEMORY_BOUND_UP_TO && work.accesses && !*callee ? "memory"
                                                                                 : "unknown";
  char *reason =
      !work.accesses ? g_strdup("it indexes none of its arguments")
      : *callee && ratio < COMPUTE_BOUND_FROM
          ? g_strdup_printf("it calls %s, whose work is not counted", callee)
          : g_strdup_printf("about %.1f operations for each access to global memory", ratio);
  return json_pack("{so,si,ss,so}", "name", json_take_text(token_dup(file->tokens, kernel->name)),
                   "line", file_line_of(file, token_at(file->tokens, kernel->name)->start), "bound",
                   bound, "reason", json_take_text(reason));
}

static void add_unique(json_t *array, Text text) {
  g_autofree char *name = text_dup(text);
  FOR_EACH_JSON(item, array) {
    if (g_str_equal(json_string_value(item), name)) return;
  }
  json_array_append_new(array, json_text(name));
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

static void take_inventory(PortFile *file, json_t *analysis) {
  const Tokens *tokens = file->tokens;
  json_t *kernels = json_array(), *libraries = json_object_get(analysis, "libraries");
  for (int i = 0; i < tokens->count; i++) {
    Text text = token_text(tokens, i);
    Kernel kernel;
    NameRow row;
    if (kernel_at(tokens, i, &kernel) && kernel.body >= 0) {
      json_array_append_new(kernels, describe_kernel(file, &kernel));
    } else if (tokens->items[i].kind == TOKEN_HEADER && text.size > 2) {
      g_autofree char *name = g_strndup(text.start + 1, text.size - 2);
      const HeaderRow *header = header_find(name);
      if (header && !text_in(text_of(header->library), "runtime driver"))
        add_unique(libraries, text_of(header->library));
    } else if (token_is(tokens, i + 1, "(") && name_find(text, &row) && !symbol_at(file, i)) {
      g_autofree char *name = text_dup(text);
      field_add(json_object_get(analysis, "apis"), name, 1);
    }
    if (!field_true(analysis, "multi_gpu") && token_is_name(tokens, i) &&
        shards_over_devices(file, i)) {
      json_object_set(analysis, "multi_gpu", json_true());
      json_object_set_new(
          analysis, "multi_gpu_reason",
          json_take_text(g_strdup_printf("%.*s at %s:%d", (int)text.size, text.start, file->name,
                                         file_line_of(file, tokens->items[i].start))));
    }
  }
  field_add(file->entry, "lines", file->line_starts->len);
  field_add(analysis, "lines", file->line_starts->len);
  field_add(analysis, "kernels", (json_int_t)json_array_size(kernels));
  json_object_set_new(file->entry, "kernels", kernels);
}

static void add_bound(json_t *analysis, const Sources *sources) {
  json_auto_t *counts = json_object();
  const json_t *last = NULL;
  FOR_EACH(PortFile, file, sources->files) {
    FOR_EACH_JSON(kernel, json_object_get(file->entry, "kernels")) {
      field_add(counts, field_text(kernel, "bound"), 1);
      last = kernel;
    }
  }
  int all = field_count(analysis, "kernels"), memory = field_count(counts, "memory"),
      compute = field_count(counts, "compute");
  field_set_text(analysis, "bound",
                 2 * memory > all    ? "memory"
                 : 2 * compute > all ? "compute"
                                     : "unknown");
  json_object_set_new(
      analysis, "bound_reason",
      json_take_text(
          all == 0   ? g_strdup("there is no kernel")
          : all == 1 ? g_strdup(field_text(last, "reason"))
                     : g_strdup_printf("of %d kernels, %d look memory-bound and %d compute-bound",
                                       all, memory, compute)));
}

json_t *analyze_sources(const Sources *sources) {
  json_t *analysis = json_pack("{ss,si,si,s{},s[],sb}", "origin", "estimated", "lines", 0,
                               "kernels", 0, "apis", "libraries", "multi_gpu", false);
  FOR_EACH(PortFile, file, sources->files) take_inventory(file, analysis);
  add_bound(analysis, sources);
  return analysis;
}
