// Libraries whose names stay, because a support header gives them again. It has only a part of
// each.
#include <string.h>

#include "port/translate/translate.h"

static const struct Library {
  const char *space;     // its names are in this namespace,
  const char *prefixes;  // or else start with one of these, and then a capital
  const char *include, *support, *advice;
} LIBRARIES[] = {
    {NULL, "nvml NVML_", "nvml.h", "gpuguard_nvml.h", "Ask AMD SMI, or leave it out."},
    {NULL, "nvtx NVTX_", "nvToolsExt", "gpuguard_nvtx.h", "Use ROCTx, or leave it out."},
    {"nvtx3", NULL, "nvtx3/", "gpuguard_nvtx.h", "Use ROCTx, or leave it out."},
    {"cuda", NULL, "<cuda/barrier>", "gpuguard_barrier.h",
     "Use the standard library and HIP's atomics, or libhipcxx."},
};

// Names that are there, with a difference.
static const char *const CAVEATS[][4] = {
    {"nvmlDeviceGetCurrentClocksThrottleReasons", "port-unsupported",
     "on AMD this always gives NVML_ERROR_NOT_SUPPORTED",
     "Carry on after that error, or read throttle_status from AMD SMI's GPU metrics."},
    {"barrier", "wave-sync",
     "on AMD this never opens if some lanes of a 64-lane wavefront wait while others have yet to "
     "arrive",
     "Check that each group of 64 threads arrives in the same branch, or use __syncthreads()."},
};

static bool belongs_to(const Tokens *tokens, int i, const struct Library *library) {
  if (library->space)
    return token_is(tokens, i - 2, library->space) && token_is(tokens, i - 1, "::") &&
           !token_is(tokens, i - 3, "::");
  Text name = token_text(tokens, i);
  for (size_t size = 4; size <= 5 && size < name.size; size++) {
    if (g_ascii_isupper(name.start[size]) && text_in((Text){name.start, size}, library->prefixes))
      return !token_at(tokens, i)->directive || token_is(tokens, i + 1, "(");
  }
  return false;
}

static bool sees(const PortFile *file, const char *include) {
  bool found = strstr(file->tokens->source.start, include);
  FOR_EACH(PortFile, included, file->includes)
  found = found || strstr(included->tokens->source.start, include);
  return found;
}

void check_kept_name(Translator *translator, int i) {
  const Tokens *tokens = translator->tokens;
  const struct Library *library = LIBRARIES, *end = LIBRARIES + G_N_ELEMENTS(LIBRARIES);
  while (library < end && !belongs_to(tokens, i, library)) library++;
  if (library == end || token_is_member(tokens, i) || !sees(translator->file, library->include) ||
      (!library->space && file_declares(translator->file, token_text(tokens, i))))
    return;
  g_autofree char *name = token_dup(tokens, i), *escaped = g_regex_escape_string(name, -1);
  g_autofree char *pattern = g_strconcat("\\b", escaped, "\\b", NULL);
  if (!g_regex_match_simple(pattern, support_file(library->support)->text, G_REGEX_RAW, 0))
    translator_lacks(translator, i, name, library->advice);
  for (size_t row = 0; row < G_N_ELEMENTS(CAVEATS); row++) {
    if (g_str_equal(name, CAVEATS[row][0]))
      translator_warn(translator, CAVEATS[row][1], i, i, CAVEATS[row][2], CAVEATS[row][3]);
  }
}
