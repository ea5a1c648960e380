// The floor for `check`: reads and parses the files named on standard input, on every core.
#include <stdio.h>

#include "syntax/parse.h"

static void parse(void *path, G_GNUC_UNUSED void *data) {
  g_autofree char *text = NULL;
  size_t size;
  if (!g_file_get_contents(path, &text, &size, NULL)) g_error("cannot read %s", (char *)path);
  SourceTree *tree = source_tree_parse(language_of_path(path), text, size);
  if (tree) source_tree_free(tree);
  g_free(path);
}

int main(void) {
  GThreadPool *pool = g_thread_pool_new(parse, NULL, (int)g_get_num_processors(), TRUE, NULL);
  for (char line[PATH_MAX]; fgets(line, sizeof line, stdin);) {
    g_thread_pool_push(pool, g_strdup(g_strchomp(line)), NULL);
  }
  g_thread_pool_free(pool, FALSE, TRUE);
  return 0;
}
