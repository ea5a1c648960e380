// A main() for a file that has none, from descriptions such as
//
//   scale<<<4, 256>>>(in float[1024], out float[1024], 1024, 2.5f)
#include <string.h>

#include "port/sources/constructs.h"
#include "port/verify/workshop.h"
#include "report/error.h"

static const char MARKER[] = "gpuguard-driver:";

static bool calls_kernel_of(const PortFile *file, const char *description) {
  g_autoptr(Tokens) tokens = tokens_new(text_of(description));
  Launch launch = {.name = 0};
  for (int i = 0; i < tokens->count && !launch_at(tokens, i, &launch); i++) continue;
  FOR_ITEMS(KernelFacts, kernel, file->kernels) {
    if (token_is(tokens, launch.name, kernel->name)) return true;
  }
  return false;
}

GPtrArray *driver_descriptions(const PortFile *file, char **given) {
  GPtrArray *descriptions = g_ptr_array_new_with_free_func(g_free);
  for (const char *at = file->tokens->source.start; (at = strstr(at, MARKER));) {
    at += strlen(MARKER);
    g_ptr_array_add(descriptions, g_strstrip(g_strndup(at, strcspn(at, "\n"))));
  }
  for (; given && *given; given++) {
    if (calls_kernel_of(file, *given)) g_ptr_array_add(descriptions, g_strdup(*given));
  }
  return descriptions;
}

typedef struct {
  GString *setup, *call, *results;
} Parts;

// in|out|inout TYPE[COUNT], and for an input perhaps LOW..HIGH. Anything else is passed as it is.
static bool add_argument(Parts *parts, const char *argument, int number) {
  g_auto(GStrv) found = g_regex_split_simple(
      "^(in|out|inout)\\s+([\\w "
      ":]+?)\\s*\\[([^\\]]+)\\]\\s*(?:(-?[\\d.]+?)\\s*\\.\\.\\s*(-?[\\d.]+))?$",
      argument, G_REGEX_CASELESS | G_REGEX_RAW, 0);
  if (g_strv_length(found) < 4) {
    g_string_append(parts->call, argument);
    return *argument && !g_regex_match_simple("^(in|out|inout)\\s|^[\\w ]+\\[", argument,
                                              G_REGEX_CASELESS | G_REGEX_RAW, 0);
  }
  bool has_range = g_strv_length(found) > 6, filled = g_ascii_strcasecmp(found[1], "out") != 0;
  g_string_append_printf(parts->setup, "    Buffer<%s> a%d(%s);\n", found[2], number, found[3]);
  if (filled)
    g_string_append_printf(parts->setup, "    a%d.fill(%d, %s, %s);\n", number, number,
                           has_range ? found[4] : "0", has_range ? found[5] : "100");
  g_string_append_printf(parts->call, "a%d.device", number);
  if (g_ascii_strcasecmp(found[1], "in") != 0)
    g_string_append_printf(parts->results, "    a%d.print(%d);\n", number, number);
  return true;
}

static const char *add_call(Parts *parts, const char *description) {
  g_autoptr(Tokens) tokens = tokens_new(text_of(description));
  Launch launch = {.name = -1};
  for (int i = 0; i < tokens->count && !launch_at(tokens, i, &launch); i++) continue;
  int first, last;
  if (launch.name < 0 || !token_is(tokens, launch.end, ")") ||
      !launch_argument(tokens, &launch, 1, &first, &last)) {
    return "it is not of the form kernel<<<grid, block>>>(arguments)";
  }
  Text head = tokens_text(tokens, launch.callee, launch.close + 2);
  g_string_append_len(parts->call, head.start, (gssize)head.size);
  for (int at = launch.close + 3, number = 1; at < launch.end; number++) {
    int end = token_find(tokens, at, ",");
    g_autofree char *argument = text_dup(tokens_text(tokens, at, end - 1));
    if (number > 1) g_string_append(parts->call, ", ");
    if (!add_argument(parts, argument, number))
      return "a buffer is written `in`, `out` or `inout`, then TYPE[COUNT]";
    at = end + 1;
  }
  return parts->results->len ? NULL : "it has no `out` or `inout` buffer to compare";
}

bool driver_write(GString *out, const char *file_name, const GPtrArray *descriptions,
                  const char *prefix, GError **error) {
  extern const char emulator_driver_hpp[];
  const char *base = strrchr(file_name, '/') ? strrchr(file_name, '/') + 1 : file_name;
  if (strcmp(prefix, "hip") == 0) g_string_append(out, "#include <hip/hip_runtime.h>\n");
  g_string_append_printf(out,
                         "#include \"%s\"\n#define DRIVER_API(name) %s##name\n%s\nint main() {\n  "
                         "using gpuguard_driver::Buffer;\n",
                         base, prefix, emulator_driver_hpp);
  FOR_EACH(char, description, descriptions) {
    g_autoptr(GString) setup = g_string_new(""), call = g_string_new(""),
                       results = g_string_new("");
    const char *problem = add_call(&(Parts){setup, call, results}, description);
    if (problem) return error_set(error, "%s: driver '%s': %s", file_name, description, problem);
    g_string_append_printf(out, "  {\n%s    %s);\n%s  }\n", setup->str, call->str, results->str);
  }
  g_string_append(out, "  return DRIVER_API(GetLastError)() != 0;\n}\n");
  return true;
}
