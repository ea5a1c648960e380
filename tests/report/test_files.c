// What the reader of JSON files says of one that it cannot read.
#include <string.h>

#include "report/files.h"

static char *complaint(const char *text, size_t size) {
  g_autoptr(GBytes) content = g_bytes_new_static(text, size);
  g_autoptr(GError) error = NULL;
  g_assert_null(json_parse_file_text("a.json", content, &error));
  return g_strdup(error->message);
}

static void test_cut_anywhere(void) {
  const char *whole =
      "\xEF\xBB\xBF{\"a\": [-12.5e+3, 0, true, false, null],\r\n"
      " \"b\": {\"é\\n] 😀}\": \"\\u00e9\\ud83d\\ude00\"}}";
  for (size_t size = 3; size < strlen(whole); size++) {
    g_autofree char *message = complaint(whole, size);
    if (!strstr(message, "the file is cut off")) g_error("after %zu bytes: %s", size, message);
  }
}

static void test_other_faults(void) {
  const char *texts[] = {"hello",        "{\"a\": 1,}", "[1, 2.]",    "[tru]\n",
                         "{\"a\": 1} x", "[1 2, 3",     "[\"\xff\"]", "{'a': 1}"};
  for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
    g_autofree char *message = complaint(texts[i], strlen(texts[i]));
    if (!strstr(message, "not valid JSON")) g_error("%s: %s", texts[i], message);
  }
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/files/cut-anywhere", test_cut_anywhere);
  g_test_add_func("/files/other-faults", test_other_faults);
  return g_test_run();
}
