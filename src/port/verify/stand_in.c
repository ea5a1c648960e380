// What nvcc, hipcc and g++ are while --test runs: a compiler that builds for the emulator.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "port/translate/builds/build.h"
#include "port/verify/workshop.h"

typedef struct {
  GPtrArray *flags;   // for the preprocessor
  GPtrArray *inputs;  // sources, objects and libraries, in order
  const char *output;
  bool only_compiles;
} Invocation;

static const char VENDOR_LIBRARIES[] =
    "^-l(cu(da|blas|fft|rand|sparse|solver)|nv|nccl|hip|roc|rccl|amdhip)";

static void read_words(char **words, Invocation *call) {
  for (char **word = words; *word; word++) {
    Text text = text_of(*word);
    bool has_value =
        word[1] && text_in(text, "-I -D -U -isystem -iquote -include -MT -MF -L -l -o");
    if (text_is(text, "-o") && has_value) {
      call->output = *++word;
    } else if (text_in(text, "-c -dc")) {
      call->only_compiles = true;
    } else if (g_regex_match_simple("^-([IDU]|isystem|iquote|include|M[MDTFP])", *word, 0, 0)) {
      command_add(call->flags, *word, has_value ? word[1] : NULL, NULL);
      word += has_value;
    } else if (word[1] && flag_takes_value(*word)) {
      word++;
    } else if ((**word != '-' || g_regex_match_simple("^-[lL]|^-Wl,", *word, 0, 0)) &&
               !g_regex_match_simple(VENDOR_LIBRARIES, *word, 0, 0)) {
      command_add(call->inputs, *word, has_value ? word[1] : NULL, NULL);
      word += has_value;
    }
  }
}

static void report(const char *key, const char *text) {
  const char *path = g_getenv("GPUGUARD_REPORT");
  FILE *file = path ? fopen(path, "ae") : NULL;
  if (!file) return;
  (void)fprintf(file, "%s %s\n", key, text);
  (void)fclose(file);
}

static char *object_name(const Invocation *call, const char *source, const char *scratch,
                         unsigned number) {
  if (!call->only_compiles) return g_strdup_printf("%s/%u.o", scratch, number);
  if (call->output) return g_strdup(call->output);
  g_autofree char *base = g_path_get_basename(source);
  return g_strdup_printf("%.*s.o", (int)(strrchr(base, '.') - base), base);
}

static char *build(EmulatorBuild *emulator, const Invocation *call, const char *scratch) {
  for (unsigned i = 0; i < call->inputs->len; i++) {
    g_autofree char *source = g_strdup(call->inputs->pdata[i]), *real = realpath(source, NULL);
    if (*source == '-' || language_of_path(source) != LANGUAGE_CUDA) continue;
    g_free(call->inputs->pdata[i]);
    call->inputs->pdata[i] = object_name(call, source, scratch, i);
    report("built", real ?: source);
    char *problem = emulator_compile(emulator, source, call->inputs->pdata[i]);
    if (problem) return problem;
  }
  return call->only_compiles ? NULL
                             : emulator_link(emulator, call->inputs, call->output ?: "a.out", NULL);
}

int verifier_stand_in(const char *setting, char **words) {
  g_auto(GStrv) parts = g_strsplit(setting, ",", 3);
  g_autoptr(GPtrArray) flags = command_new(), inputs = command_new();
  Invocation call = {flags, inputs, NULL, false};
  if (g_strv_length(parts) != 3 || !words) return EXIT_FAILURE;
  read_words(words + g_str_equal(words[0], "--"), &call);
  if (!inputs->len) return puts("gpuguard's emulator") < 0;
  g_autofree char *scratch = g_build_filename(parts[2], "objects-XXXXXX", NULL);
  EmulatorBuild emulator = {parts[2],
                            NULL,
                            g_getenv("GPUGUARD_CXX") ?: "g++",
                            flags,
                            *parts[0] == '1',
                            g_str_equal(parts[1], "64") ? 64 : 32,
                            true};
  g_autofree char *problem = g_strv_contains((const char **)words, "-shared")
                                 ? g_strdup("shared libraries")
                             : g_mkdtemp(scratch) ? build(&emulator, &call, scratch)
                                                  : g_strdup("a scratch folder");
  if (!problem) return EXIT_SUCCESS;
  g_autofree char *lacks = g_strconcat("something that the test uses: ", problem, NULL);
  report("lacks", lacks);
  (void)fprintf(stderr, "%s\n", problem);
  return EXIT_FAILURE;
}
