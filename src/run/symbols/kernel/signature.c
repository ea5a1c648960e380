#include "run/symbols/kernel/signature.h"

#include <libiberty/demangle.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static int nesting(char c) {
  if (c == '(' || c == '<' || c == '[' || c == '{') return 1;
  return c == ')' || c == '>' || c == ']' || c == '}' ? -1 : 0;
}

static ParameterType classify(const char *start, const char *end) {
  g_autofree char *type = g_strndup(start, end - start);
  if (g_str_has_suffix(type, " restrict")) type[strlen(type) - strlen(" restrict")] = '\0';
  if (g_str_has_suffix(type, " const*") || g_str_has_suffix(type, " const volatile*"))
    return PARAMETER_CONST_POINTER;
  return g_str_has_suffix(type, "*") ? PARAMETER_POINTER : PARAMETER_OTHER;
}

// Reads from the end, since what comes before the parameters may hold brackets of any kind.
GByteArray *signature_parameters(const char *mangled) {
  GByteArray *types = g_byte_array_new();
  char *text = cplus_demangle(mangled, DMGL_PARAMS | DMGL_ANSI | DMGL_GNU_V3);
  if (text && g_str_has_suffix(text, ")") && !g_str_has_suffix(text, "()")) {
    const char *end = text + strlen(text) - 1;
    int depth = -1;
    for (const char *at = end - 1; at >= text && depth < 0; at--) {
      depth += nesting(*at);
      if (depth < 0 && !(depth == -1 && *at == ',')) continue;
      uint8_t type = classify(at + 1, end);
      g_byte_array_prepend(types, &type, 1);
      end = at;
    }
  }
  free(text);
  return types;
}

char *signature_short_name(const char *mangled) {
  char *text = cplus_demangle(mangled, DMGL_GNU_V3);
  GString *name = g_string_new(text ? "" : mangled);
  int depth = 0;
  for (const char *at = text; at && *at; at++) {
    if (depth == 0 && *at == ':')
      g_string_truncate(name, 0);
    else if (depth == 0 && !nesting(*at))
      g_string_append_c(name, *at);
    depth += nesting(*at);
  }
  free(text);
  return g_string_free(name, FALSE);
}
