#include "run/symbols/kernel_names.h"

#include <libiberty/demangle.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "run/symbols/kernel/signature.h"

// Kernels whose own name says nothing, and those where it says too little.
static const char *const BLANK[] = {"Kernel", "Kernel2", "device_kernel", NULL};
static const char *const GENERIC[] = {
    "*elementwise_kernel*", "reduce_kernel", "multi_tensor_apply_kernel",
    "globalKernel",         "kernel",        NULL};

// Names among their template arguments that are only machinery.
static const char *const MACHINERY[] = {"gpu_kernel*",
                                        "gpu_index_kernel",
                                        "*UnaryFunctor",
                                        "BinaryFunctor",
                                        "ReduceOp",
                                        "*TensorList*",
                                        "func_wrapper_t",
                                        "__nv_*",
                                        "TensorIterator*",
                                        "*OffsetCalculator",
                                        "*Cast",
                                        "Half",
                                        "BFloat16",
                                        "Scalar",
                                        "array",
                                        "Array",
                                        "lambda",
                                        "operator",
                                        "anonymous",
                                        "namespace",
                                        "void",
                                        "bool",
                                        "char",
                                        "short",
                                        "int",
                                        "long",
                                        "float",
                                        "double",
                                        "signed",
                                        "unsigned",
                                        "const",
                                        "true",
                                        "false",
                                        "enable_*",
                                        NULL};

static bool is_among(const char *name, const char *const *globs) {
  while (*globs && !g_pattern_match_simple(*globs, name)) globs++;
  return *globs;
}

// Namespaces don't count.
static char *first_telling_name(const char *text) {
  static const char LETTERS[] = G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_";
  for (const char *at = text; *at;) {
    size_t length = strspn(at, LETTERS);
    g_autofree char *name = g_strndup(at, length);
    at += MAX(length, 1);
    if (length && !g_ascii_isdigit(*name) && *at != ':' && !is_among(name, MACHINERY))
      return g_steal_pointer(&name);
  }
  return NULL;
}

// As cuBLAS's gemvx::kernel; NULL if it has none.
static char *with_namespace(const char *mangled) {
  char *text = cplus_demangle(mangled, DMGL_GNU_V3);
  const char *end = text ? strstr(text, "::kernel") : NULL, *start = end;
  while (end && start > text && (g_ascii_isalnum(start[-1]) || start[-1] == '_')) start--;
  char *name = end > start ? g_strdup_printf("%.*s::kernel", (int)(end - start), start) : NULL;
  free(text);
  return name;
}

char *kernel_readable_name(const char *mangled) {
  g_autofree char *name = signature_short_name(mangled);
  char *qualified = strcmp(name, "kernel") == 0 ? with_namespace(mangled) : NULL;
  if (qualified) return qualified;
  bool blank = is_among(name, BLANK);
  char *text = blank || is_among(name, GENERIC) ? cplus_demangle(mangled, DMGL_GNU_V3) : NULL;
  const char *arguments = text ? strchr(text, '<') : NULL;
  g_autofree char *inner = arguments ? first_telling_name(arguments) : NULL;
  free(text);
  if (!inner) return g_steal_pointer(&name);
  return blank ? g_steal_pointer(&inner) : g_strdup_printf("%s<%s>", name, inner);
}
