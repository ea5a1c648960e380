// Calls and declarations that need more than a new name.
#include "port/sources/symbols.h"
#include "port/translate/translate.h"

// Overloads that only CUDA has, told apart by their number of arguments.
static const struct {
  int arguments, dropped;  // `dropped` is one to leave out, counted from 1; or 0
  const char *names;
  const char *hip;  // NULL keeps the usual translation
} OVERLOADS[] = {
    {2, 0, "cudaEventCreate", "hipEventCreateWithFlags"},
    {3, 0, "cudaGraphInstantiate", "hipGraphInstantiateWithFlags"},
    {5, 4, "cudaGraphAddDependencies cudaGraphRemoveDependencies", NULL},  // CUDA 13's edge data
    {6, 4, "cudaGraphAddNode", NULL},
    {4, 2, "cuCtxCreate", NULL},
    {4, 4, "surf1Dwrite", NULL},  // the boundary mode
    {5, 5, "surf2Dwrite surf2Dread", NULL},
    {6, 6, "surf3Dwrite surf3Dread", NULL},
};

// Arguments that have a default only in CUDA.
static const struct {
  int arguments;
  const char *name, *rest;
} DEFAULTS[] = {
    {3, "cudaMalloc3DArray", ", 0"},
    {3, "cudaMemcpyToSymbolAsync", ", 0, hipMemcpyHostToDevice"},
    {4, "cudaMemcpyToSymbolAsync", ", hipMemcpyHostToDevice"},
    {3, "cudaMemcpyFromSymbolAsync", ", 0, hipMemcpyDeviceToHost"},
    {4, "cudaMemcpyFromSymbolAsync", ", hipMemcpyDeviceToHost"},
    {2, "cudaStreamWaitEvent", ", 0"},
};

// CUDA takes a kernel itself as the first of these functions' arguments, or as the second.
static const char KERNEL_FIRST[] =
    "cudaFuncSetAttribute cudaFuncSetCacheConfig cudaFuncSetSharedMemConfig";
static const char KERNEL_SECOND[] = "cudaFuncGetAttributes";

// The bracket or comma before an argument, counted from 1.
static int before_argument(const Tokens *tokens, int name, int number) {
  int at = name + 1;
  while (--number > 0 && token_in(tokens, at, "( ,")) at = token_find(tokens, at + 1, ",");
  return at;
}

static bool has_arguments(const Tokens *tokens, int name, int count) {
  return token_in(tokens, before_argument(tokens, name, count), "( ,") &&
         token_is(tokens, before_argument(tokens, name, count + 1), ")");
}

static void insert_before(Translator *translator, int i, const char *text) {
  translator_insert(translator, token_at(translator->tokens, i)->start, text, "syntax");
}

// Both sides become unsigned, as umin's parameters make them.
static bool translate_unsigned_extreme(Translator *translator, int i) {
  const Tokens *tokens = translator->tokens;
  if (!token_in(tokens, i, "umin umax") || !has_arguments(tokens, i, 2)) return false;
  int comma = before_argument(tokens, i, 2);
  translator_replace(translator, i, i + 1,
                     token_is(tokens, i, "umin") ? "min(unsigned(" : "max(unsigned(", "high",
                     "syntax");
  insert_before(translator, comma, ")");
  insert_before(translator, comma + 1, "unsigned(");
  insert_before(translator, before_argument(tokens, i, 3), ")");
  return true;
}

// C++ callers may give the compute type as a data type, which hipBLAS does not take.
static void translate_compute_type(Translator *translator, int i) {
  static const char *const types[][2] = {{"CUDA_R_16F", "16F"},
                                         {"CUDA_R_32F CUDA_C_32F", "32F"},
                                         {"CUDA_R_64F CUDA_C_64F", "64F"},
                                         {"CUDA_R_32I", "32I"}};
  const Tokens *tokens = translator->tokens;
  int place = token_is(tokens, i, "cublasGemmEx")                 ? 18
              : token_is(tokens, i, "cublasGemmBatchedEx")        ? 19
              : token_is(tokens, i, "cublasGemmStridedBatchedEx") ? 22
                                                                  : 0;
  if (!place) return;
  int before = before_argument(tokens, i, place), after = before_argument(tokens, i, place + 1);
  for (size_t row = 0; after == before + 2 && row < G_N_ELEMENTS(types); row++) {
    if (!token_in(tokens, before + 1, types[row][0])) continue;
    g_autofree char *text = g_strconcat("HIPBLAS_COMPUTE_", types[row][1], NULL);
    translator_replace(translator, before + 1, before + 1, text, "high", "syntax");
    return;
  }
  if (after == before + 2 &&
      symbol_declared_with(symbol_at(translator->file, before + 1), "cudaDataType cudaDataType_t"))
    translator_lacks(translator, before + 1, "a data type as the compute type",
                     "Pass a cublasComputeType_t.");
}

// CUDA's second bound counts blocks for each multiprocessor, and HIP's wavefronts for each SIMD,
// where the same number can force spills. Neither changes a result, so it is left out. HIP's is
// also a macro, which a comma between template arguments would split.
static void translate_launch_bounds(Translator *translator, int i) {
  const Tokens *tokens = translator->tokens;
  if (translator->file->is_hip || translator->branches[i] == BRANCH_ONLY_AMD) return;
  bool half;
  int close = token_skip(tokens, i + 1) - 1, comma = token_find(tokens, i + 2, ",");
  int end = template_argument_end(tokens, i + 2, &half);
  // In `n < 4 ? a : b, 2` and `n > 4`, the signs are no brackets.
  bool balanced =
      end == close ? token_find(tokens, comma, "> >>") < close : token_is(tokens, end, ",");
  if (!balanced || token_find(tokens, i + 2, "?") < comma) end = comma;
  if (end > comma) {
    insert_before(translator, i + 2, "(");
    translator_insert(translator, token_at(tokens, end - 1)->end, ")", "syntax");
  }
  if (end < close) translator_drop(translator, end, close - 1);
}

// Attributes that hipBLASLt lacks, and without which the product is the same.
static const char LT_HINTS[] =
    "CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES "
    "CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES "
    "CUBLASLT_MATMUL_PREF_MAX_WAVES_COUNT CUBLASLT_MATMUL_DESC_FAST_ACCUM "
    "CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET";

int drop_needless_call(Translator *translator, int i) {
  const Tokens *tokens = translator->tokens;
  if (!token_in(tokens, i, "cublasLtMatmulDescSetAttribute cublasLtMatmulPreferenceSetAttribute"))
    return -1;
  int attribute = before_argument(tokens, i, 2) + 1, last = token_skip(tokens, i + 1) - 1;
  if (token_is(tokens, attribute, "CUBLASLT_MATMUL_DESC_SCALE_TYPE")) {
    translator_warn(
        translator, "port-unsupported", attribute, attribute,
        "hipBLASLt takes the scale type only when the descriptor is made, so this call is left out",
        "Check that cublasLtMatmulDescCreate() is given the same type.");
  } else if (!token_in(tokens, attribute, LT_HINTS)) {
    return -1;
  }
  translator_replace(translator, i, last, "HIPBLAS_STATUS_SUCCESS", "low", "syntax");
  return last;
}

static bool is_built_by_nvcc(const PortFile *file) {
  bool found = g_str_has_suffix(file->name, ".cu") || g_str_has_suffix(file->name, ".cuh");
  FOR_EACH(PortFile, includer, file->includers) found |= g_str_has_suffix(includer->name, ".cu");
  return found;
}

// HIP's counts are unsigned, so `2 * __popc(x) - 32` would wrap. Its __ffsll() takes no `long`.
static void keep_count_signed(Translator *translator, int i) {
  const Tokens *tokens = translator->tokens;
  bool is_declared = token_is_name(tokens, i - 1) && token_in(tokens, i - 1, "int unsigned");
  if (!token_in(tokens, i, "__popc __popcll __ffs __ffsll") || translator->file->is_hip ||
      translator->branches[i] == BRANCH_ONLY_AMD || is_declared || token_is(tokens, i - 1, "::") ||
      (token_is(tokens, i - 1, ")") && token_is(tokens, i - 2, "int")))
    return;
  insert_before(translator, i, "(int)");
  if (!token_is(tokens, i, "__ffsll")) return;
  insert_before(translator, i + 2, "(long long)(");
  insert_before(translator, token_skip(tokens, i + 1) - 1, ")");
}

bool translate_call(Translator *translator, int i) {
  const Tokens *tokens = translator->tokens;
  if (!token_is(tokens, i + 1, "(") || token_is_member(tokens, i) || symbol_at(translator->file, i))
    return false;
  if (token_is(tokens, i, "__launch_bounds__")) translate_launch_bounds(translator, i);
  translate_compute_type(translator, i);
  keep_count_signed(translator, i);
  if (token_is(tokens, i, "atomicAdd") && translator->has_small_floats)
    translator_needs(translator, "gpuguard_intrinsics.h");
  if (token_in(tokens, i, "cudaMemPrefetchAsync cudaMemAdvise") &&
      file_mentions(translator->file, "cudaMemLocation"))
    translator_needs(translator, "gpuguard_location.h");
  if (token_in(tokens, i, "curand_init curandCreateGenerator curandCreateGeneratorHost"))
    translator_warn(
        translator, "port-unsupported", i, i,
        "from the same seed, hipRAND's pseudo-random generators give other numbers than cuRAND's",
        "Their statistics are the same. Make again any stored result that depends on the seed.");
  if (token_in(tokens, i, KERNEL_FIRST) || token_in(tokens, i, KERNEL_SECOND)) {
    int kernel = before_argument(tokens, i, token_in(tokens, i, KERNEL_FIRST) ? 1 : 2) + 1;
    bool has_macro =
        token_is(tokens, kernel + 1, "(") && token_is_name(tokens, token_skip(tokens, kernel + 1));
    if (!token_is(tokens, kernel, "(") && !has_macro)
      insert_before(translator, kernel, "(const void *)");
  }
  for (size_t row = 0; row < G_N_ELEMENTS(DEFAULTS); row++) {
    if (token_is(tokens, i, DEFAULTS[row].name) &&
        has_arguments(tokens, i, DEFAULTS[row].arguments))
      insert_before(translator, token_skip(tokens, i + 1) - 1, DEFAULTS[row].rest);
  }
  if (token_in(tokens, i, "min max") && !translator->file->is_hip &&
      !token_is(tokens, i - 2, "std") && has_arguments(tokens, i, 2) &&
      is_built_by_nvcc(translator->file))
    translator_needs(translator, "gpuguard_min_max.h");
  if (token_in(tokens, i, "rsqrt rsqrtf rcbrt rcbrtf normcdf normcdff") &&
      i > translator->device_end && !translator->file->is_hip && is_built_by_nvcc(translator->file))
    translator_needs(translator, "gpuguard_host_math.h");
  for (size_t row = 0; row < G_N_ELEMENTS(OVERLOADS); row++) {
    if (!token_in(tokens, i, OVERLOADS[row].names) ||
        !has_arguments(tokens, i, OVERLOADS[row].arguments))
      continue;
    int dropped = OVERLOADS[row].dropped;
    if (dropped)
      translator_drop(translator, before_argument(tokens, i, dropped),
                      before_argument(tokens, i, dropped + 1) - 1);
    if (OVERLOADS[row].hip)
      translator_replace(translator, i, i, OVERLOADS[row].hip, "high", "syntax");
    return OVERLOADS[row].hip != NULL;
  }
  return translate_unsigned_extreme(translator, i);
}

static const char PREFERRED[] = "__attribute__((enable_if(true, \"\"))) ";

static bool is_vector_type(Text name) {
  if (name.size < 4 || name.start[name.size - 1] < '1' || name.start[name.size - 1] > '4')
    return false;
  return text_in((Text){name.start, name.size - 1},
                 "float double int uint short ushort char uchar long ulong");
}

// HIP's vectors have operators of their own, which would make the user's ambiguous. The attribute
// makes Clang prefer the user's, whatever those compute.
static void prefer_own_operator(Translator *translator, int i) {
  const Tokens *tokens = translator->tokens;
  int open = i + 2, comma = token_find(tokens, open + 1, ",");
  if (!token_is(tokens, open, "(") || !token_is(tokens, comma, ",")) return;
  int left = open + 1 + token_is(tokens, open + 1, "const"),
      right = comma + 1 + token_is(tokens, comma + 1, "const");
  int result = i - 1 - token_is(tokens, i - 1, "&");
  if (is_vector_type(token_text(tokens, left)) &&
      text_equal(token_text(tokens, left), token_text(tokens, right)) &&
      token_is_name(tokens, result) && !token_is(tokens, result - 1, "::") &&
      !token_is(tokens, (int)token_at(tokens, result - 1)->partner - 1, "__attribute__")) {
    insert_before(translator, result, PREFERRED);
  }
}

// The same for atomics, of which HIP has more kinds than CUDA: those of floats, for one.
static void prefer_own_atomic(Translator *translator, int i) {
  const Tokens *tokens = translator->tokens;
  int star = token_find(tokens, i + 2, "* ,");
  if (token_is(tokens, i + 1, "(") && token_in(tokens, i - 1, BUILT_IN_TYPES) &&
      token_is(tokens, star, "*") && token_in(tokens, star - 1, BUILT_IN_TYPES))
    insert_before(translator, i, PREFERRED);
}

// CUresult and cudaError_t are one type in HIP, so overloads for the two would collide. As a
// template, the driver's gives way where both exist.
static void demote_driver_overload(Translator *translator, int name) {
  const Tokens *tokens = translator->tokens;
  const Symbol *function = symbol_at(translator->file, name);
  if (!function || function->name != name || function->kind != SYMBOL_FUNCTION) return;
  for (int i = 0; i < tokens->count; i++) {
    if (token_is(tokens, i, "cudaError_t") &&
        text_equal(token_text(tokens, i - 2), token_text(tokens, name))) {
      insert_before(translator, function->declaration, "template <int = 0> ");
      return;
    }
  }
}

void translate_declaration(Translator *translator, int i) {
  if (translator->file->is_hip) return;
  if (token_is(translator->tokens, i, "struct") &&
      token_is(translator->tokens, i + 1, "cudaGraphicsResource") &&
      !token_is(translator->tokens, i + 2, ";")) {
    translator_drop(translator, i, i);  // a typedef in HIP
  }
  if (token_is(translator->tokens, i, "requestedHandleTypes") &&
      token_is_member(translator->tokens, i)) {
    translator_replace(translator, i, i, "requestedHandleType", "medium", "syntax");
  }
  if (token_is(translator->tokens, i, "operator")) prefer_own_operator(translator, i);
  if (token_in(translator->tokens, i,
               "atomicMin atomicMax atomicAdd atomicSub atomicExch atomicCAS"))
    prefer_own_atomic(translator, i);
  // nvcc still takes the word in C++17, and Clang does not.
  if (token_is(translator->tokens, i, "register") && is_built_by_nvcc(translator->file))
    translator_drop(translator, i, i);
  if (token_is(translator->tokens, i, "CUresult") && token_is(translator->tokens, i - 1, "("))
    demote_driver_overload(translator, i - 2);
}
