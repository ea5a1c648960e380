#include "workspace/python_json.h"

#include <stdbool.h>
#include <string.h>

// Whether `at` is a \u escape for the first half of a pair ("89ab"), or for the second ("cdef").
static bool is_half(const char *at, const char *second_digits) {
  return at[0] == '\\' && at[1] == 'u' && g_ascii_tolower(at[2]) == 'd' &&
         g_ascii_isxdigit(at[3]) && strchr(second_digits, g_ascii_tolower(at[3])) &&
         g_ascii_isxdigit(at[4]) && g_ascii_isxdigit(at[5]);
}

// From after a string's opening quote to after its closing one.
static char *mend_string(char *at) {
  enum { ESCAPE = sizeof "\\ud800" - 1 };
  while (*(at += strcspn(at, "\\\"")) == '\\') {
    if (is_half(at, "89ab") && is_half(at + ESCAPE, "cdef")) {
      at += ESCAPE;
    } else if (is_half(at, "89abcdef")) {
      memcpy(at, "\\ufffd", ESCAPE);  // NOLINT(bugprone-not-null-terminated-result)
    }
    at += at[1] ? 2 : 1;
  }
  return at + (*at == '"');
}

static size_t number_length(const char *at) {
  if (strncmp(at, "NaN", 3) == 0) return strlen("NaN");
  if (strncmp(at, "Infinity", 8) == 0) return strlen("Infinity");
  return g_ascii_isdigit(*at) ? strspn(at, "0123456789.eE+-") : 0;
}

// No number says anything about the code, so all become 0.
GBytes *python_json_to_standard(GBytes *content) {
  GString *copy =
      g_string_new_len(g_bytes_get_data(content, NULL), (gssize)g_bytes_get_size(content));
  for (char *at = copy->str; *at;) {
    size_t length = *at == 'N' || *at == 'I' || g_ascii_isdigit(*at) ? number_length(at) : 0;
    if (length) {
      memset(at, ' ', length);
      *at = '0';
    }
    at = *at == '"' ? mend_string(at + 1) : at + MAX(length, 1);
  }
  return g_string_free_to_bytes(copy);
}
