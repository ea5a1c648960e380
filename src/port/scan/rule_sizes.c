// wave-size, wave-shared and wave-block: what is sized by the warp.
#include "port/scan/body.h"
#include "port/sources/constructs.h"

static void check_warp_size(const Body *body, int i) {
  if (symbol_at(body->file, i) || body->file->is_hip) return;
  bool mixed = body->around & COUNTS_IN_32;
  bool by_design = body->around & REDUCES_ANY_WIDTH && !mixed;
  body_report(body, "wave-size", by_design ? SEVERITY_NOTE : SEVERITY_WARNING, i, i,
              mixed ? "warpSize is 64 on AMD, but the code around it counts in 32"
                    : "warpSize is 64 on AMD, so whatever is laid out by it changes",
              "Write 32 if data, shared memory or launches are sized for that; otherwise check "
              "them for 64.");
}

// The origin of the subscripts with which the array is written along one dimension.
static unsigned written_by(const Body *body, int name, int dimension) {
  const Tokens *tokens = body->tokens;
  unsigned origin = 0;
  for (int i = name + 1; i <= body->last; i++) {
    if (!text_equal(token_text(tokens, i), token_text(tokens, name))) continue;
    unsigned found = 0;
    int at = i + 1;
    for (int d = 0; token_is(tokens, at, "["); d++, at = token_skip(tokens, at)) {
      if (d == dimension) found = origin_of(body->file, at + 1, token_skip(tokens, at) - 2);
    }
    if (token_in(tokens, at, "= += |=") && found & FROM_THREAD) origin |= found;
  }
  return origin;
}

static void check_dimension(const Body *body, int name, int open, int dimension) {
  int close = token_skip(body->tokens, open) - 1;
  unsigned size = origin_of(body->file, open + 1, close - 1),
           index = written_by(body, name, dimension);
  bool has_32 = constant_is(body->file, open + 1, close - 1, 32) ||
                constant_is(body->file, open + 1, close - 1, 33);
  // 32 elements are enough for a block's warps at any width, but not for a wavefront's lanes.
  bool for_32 = size & FROM_32 || (has_32 ? index & FROM_REMAINDER : size & FROM_WARP_NAME);
  bool by_warps = index & FROM_WARP_SIZE || size & FROM_WARP_NAME ||
                  (body->around & CROSSES_LANES && (index | size) & FROM_32);
  if (!by_warps || close == open + 1 || (body->file->is_hip && !for_32)) return;
  bool mixed = index & FROM_WARP_SIZE && for_32;
  body_report(
      body, "wave-shared", mixed ? SEVERITY_WARNING : SEVERITY_NOTE, name, close,
      mixed ? "this array is sized for 32-lane warps but indexed by warpSize; at 64 it may "
              "overflow or stay half unset"
            : "this array is sized by warps, of which a block has half as many at 64 lanes",
      "Size and index it from one warp width, and read only the elements that were written.");
}

// warp_sum<32>(value)
static void check_template_width(const Body *body, int i) {
  if (!constant_is(body->file, i + 2, i + 2, 32) || !token_in(body->tokens, i + 3, "> ,")) return;
  const Body *callee = body_callee(body, i);
  if (!callee || !(callee->own & CROSSES_LANES)) return;
  body_report(body, "wave-size", SEVERITY_WARNING, i + 2, i + 2,
              "this 32 goes to a function whose shuffles or votes span 64 lanes on AMD",
              "Pass it on as the width of each shuffle there.");
}

void check_sizes(const Body *body) {
  const Tokens *tokens = body->tokens;
  if (body->around & IS_PINNED) return;
  for (int i = body->first; i <= body->last; i++) {
    if (token_is(tokens, i, "warpSize")) check_warp_size(body, i);
    if (body->below & CROSSES_LANES && token_is(tokens, i + 1, "<")) check_template_width(body, i);
    if (!body->nodes || !token_is_name(tokens, i) || !token_is(tokens, i + 1, "[")) continue;
    const Symbol *array = symbol_at(body->file, i);
    if (!array || array->name != i || !symbol_declared_with(array, "__shared__")) continue;
    for (int open = i + 1, d = 0; token_is(tokens, open, "["); open = token_skip(tokens, open)) {
      check_dimension(body, i, open, d++);
    }
  }
}

static unsigned kernel_traits(const Body *caller, const Launch *launch, GHashTable *by_name) {
  g_autofree char *name = token_dup(caller->tokens, launch->name);
  GPtrArray *named = g_hash_table_lookup(by_name, name);
  if (!named) return 0;
  unsigned anywhere = 0;
  FOR_EACH(Body, kernel, named) {
    if (kernel->file == caller->file) return kernel->below;
    anywhere |= kernel->below;
  }
  return anywhere;
}

typedef bool TokenTest(const PortFile *file, int i, int depth);

// The first token on the way to a launch's size that passes the test, or -1.
static int find_in_size(const PortFile *file, int first, int last, int depth, TokenTest *test) {
  for (int i = first; i <= last && depth < 4; i++) {
    if (test(file, i, depth)) return i;
    const Symbol *symbol = symbol_at(file, i);
    int found = symbol && symbol->file == file
                    ? find_in_size(file, symbol->first, symbol->last, depth + 1, test)
                    : -1;
    if (found >= 0) return found;
  }
  return -1;
}

static bool is_factor_32(const PortFile *file, int i, int depth) {
  const Tokens *tokens = file->tokens;
  // 32 * sizeof(float) is room for a block's warps at any width.
  if (token_is(tokens, i + 2, "sizeof") && !token_in(tokens, i - 1, "/ >>")) return false;
  bool is_factor = token_in(tokens, i - 1, "* /") || token_is(tokens, i + 1, "*") ||
                   (token_is(tokens, i + 1, ",") && depth > 0);
  return (is_factor && constant_is(file, i, i, 32)) ||
         (token_in(tokens, i - 1, "<< >>") && constant_is(file, i, i, 5));
}

// Macros that only the compiler's pass over device code defines.
static bool names_device_pass(Text name) {
  return text_in(name, "__CUDA_ARCH__ __HIP_DEVICE_COMPILE__") || text_starts(name, "__gfx") ||
         text_starts(name, "__GFX");
}

// A warp size that is chosen by an #if which the host and the device take differently.
static bool differs_on_host(const PortFile *file, int i, int depth) {
  enum { FARTHEST_CONDITION = 64 };  // tokens before the definition
  (void)depth;
  const Symbol *size = symbol_at(file, i);
  Text name = token_text(file->tokens, i);
  if (!size || size->kind == SYMBOL_FUNCTION || !names_warp_size(name)) return false;
  const Tokens *tokens = size->file->tokens;
  for (int at = size->name; at >= 0 && at > size->name - FARTHEST_CONDITION; at--) {
    if (token_opens_directive(tokens, at, "if ifdef ifndef endif")) break;
    if (token_at(tokens, at)->directive && names_device_pass(token_text(tokens, at))) return true;
  }
  return false;
}

static void check_host_size(const Body *body, const Launch *launch) {
  int size = find_in_size(body->file, launch->open + 2, launch->close - 1, 0, differs_on_host);
  if (size < 0) return;
  body_report(
      body, "wave-block", SEVERITY_WARNING, size, size,
      "this warp size is chosen by a macro of the device's pass, so the host sees another value",
      "Ask hipGetDeviceProperties() for warpSize on the host, or use 32 on both sides.");
}

static void check_launch(const Body *body, const Launch *launch, unsigned traits) {
  int first = launch->open + 2, last = launch->close - 1;
  int factor = find_in_size(body->file, first, last, 0, is_factor_32);
  int64_t threads = launch_threads(body->file, launch);
  const char *hint =
      "Use one warp width on the host and in the kernel, and blocks that are a multiple of 64.";
  if (traits & USES_WARP_SIZE && factor >= 0) {
    const char *message =
        "this launch is sized in warps of 32, but its kernel uses warpSize, which is 64 on AMD";
    body_report(body, "wave-block", SEVERITY_WARNING, factor, factor, message, hint);
    body_report(body, "wave-block", SEVERITY_WARNING, first, last, message, hint);
  } else if (traits & (CROSSES_LANES | USES_WARP_SIZE) && threads % 64 == 32) {
    body_report(
        body, "wave-block", traits & USES_WARP_SIZE ? SEVERITY_WARNING : SEVERITY_NOTE, first, last,
        "this block is a whole number of warps, but leaves half of a 64-lane wavefront empty",
        hint);
  } else if (!(traits & (USES_WARP_SIZE | IS_PINNED)) && traits & (COUNTS_IN_32 | CROSSES_LANES) &&
             origin_of(body->file, first, last) & FROM_WARP_SIZE) {
    body_report(body, "wave-block", SEVERITY_WARNING, first, last,
                "this launch is sized by the device's warp size, which is 64 on AMD, but its "
                "kernel counts in 32",
                hint);
  }
}

void check_launches(const Body *body, GHashTable *by_name) {
  for (int i = body->first; i <= body->last; i++) {
    Launch launch;
    if (!launch_at(body->tokens, i, &launch)) continue;
    check_host_size(body, &launch);
    check_launch(body, &launch, kernel_traits(body, &launch, by_name));
  }
}
