#include "workspace/git.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "report/error.h"
#include "report/files.h"
#include "workspace/project.h"

char *git_top(const char *folder) {
  char *top = g_strdup(folder);
  while (!folder_has(top, ".git")) {
    g_autofree char *child = top;
    if (strcmp(child, "/") == 0) return NULL;
    top = g_path_get_dirname(child);
  }
  return top;
}

// A hook's variables describe the repository that it runs in, and no other.
static char **environment_for(const char *top) {
  char **environment = g_environ_setenv(g_get_environ(), "GIT_OPTIONAL_LOCKS", "0", TRUE);
  g_autofree char *own_top = git_top(working_directory());
  if (!own_top || strcmp(own_top, top) == 0) return environment;
  environment = g_environ_unsetenv(environment, "GIT_DIR");
  environment = g_environ_unsetenv(environment, "GIT_WORK_TREE");
  return g_environ_unsetenv(environment, "GIT_INDEX_FILE");
}

static GBytes *read_stream(int descriptor) {
  off_t size = MAX(lseek(descriptor, 0, SEEK_END), 0);
  char *text = g_malloc(size + 1);
  ssize_t got = MAX(pread(descriptor, text, size, 0), 0);
  text[got] = '\0';
  return g_bytes_new_take(text, got);
}

// The streams are files in memory, so neither side can block on a full pipe.
static GBytes *spawn(const char *top, const char *const *arguments, const int streams[3],
                     GError **error) {
  g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
  g_strv_builder_add_many(builder, "git", "-C", top, "--literal-pathspecs", "-c",
                          "core.fsmonitor=false", NULL);
  g_strv_builder_addv(builder, (const char **)arguments);
  g_auto(GStrv) command = g_strv_builder_end(builder);
  g_auto(GStrv) environment = environment_for(top);
  GPid child = 0;
  if (!g_spawn_async_with_fds(
          NULL, command, environment,
          G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_LEAVE_DESCRIPTORS_OPEN, NULL,
          NULL, &child, streams[0], streams[1], streams[2], error)) {
    return NULL;
  }
  int status = -1;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  if (status == 0) return read_stream(streams[1]);
  g_autoptr(GBytes) complaint = read_stream(streams[2]);
  g_autofree char *text = g_strchomp(g_strdup(g_bytes_get_data(complaint, NULL)));
  error_set(error, "git %s failed in %s: %s", arguments[0], top, text);
  return NULL;
}

GBytes *git_run(const char *top, const char *const *arguments, const GString *input,
                GError **error) {
  int streams[3];
  bool ready = true;
  for (int i = 0; i < 3; i++) ready &= (streams[i] = memfd_create("git", MFD_CLOEXEC)) >= 0;
  if (ready && input) ready = pwrite(streams[0], input->str, input->len, 0) == (ssize_t)input->len;
  if (!ready) error_set(error, "cannot start git: %s", g_strerror(errno));
  GBytes *output = ready ? spawn(top, arguments, streams, error) : NULL;
  for (int i = 0; i < 3; i++) {
    if (streams[i] >= 0) close(streams[i]);
  }
  return output;
}

char *git_line(const char *top, const char *const *arguments, GError **error) {
  g_autoptr(GBytes) output = git_run(top, arguments, NULL, error);
  return output ? g_strchomp(g_strdup(g_bytes_get_data(output, NULL))) : NULL;
}

GPtrArray *git_fields(const char *top, const char *const *arguments, GError **error) {
  g_autoptr(GBytes) output = git_run(top, arguments, NULL, error);
  if (!output) return NULL;
  gsize size = 0;
  const char *text = g_bytes_get_data(output, &size);
  GPtrArray *fields = g_ptr_array_new_with_free_func(g_free);
  for (size_t at = 0; at < size; at += strlen(text + at) + 1) {
    g_ptr_array_add(fields, g_strdup(text + at));
  }
  return fields;
}

char *git_commit(const char *top, const char *revision, GError **error) {
  g_autofree char *id =
      git_line(top, GIT_ARGUMENTS("rev-list", "-1", "--end-of-options", revision, "--"), error);
  if (id && !*id) error_set(error, "'%s' is no commit in %s", revision, top);
  return id && *id ? g_steal_pointer(&id) : NULL;
}

GBytes *git_file_at(const char *path, const char *commit) {
  g_autofree char *folder = g_path_get_dirname(path);
  g_autofree char *top = git_top(folder);
  g_autofree char *name = top ? g_strconcat(commit, ":", path_below(top, path), NULL) : NULL;
  return name
             ? git_run(top, GIT_ARGUMENTS("cat-file", "blob", "--end-of-options", name), NULL, NULL)
             : NULL;
}

// Each answer is "ID blob SIZE\n", the content, and "\n".
GPtrArray *git_blobs(const char *top, const GPtrArray *ids, GError **error) {
  g_autoptr(GPtrArray) blobs = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
  if (!ids->len) return g_steal_pointer(&blobs);
  g_autoptr(GString) request = g_string_new("");
  for (guint i = 0; i < ids->len; i++) {
    g_string_append_printf(request, "%s\n", (char *)ids->pdata[i]);
  }
  g_autoptr(GBytes) output = git_run(top, GIT_ARGUMENTS("cat-file", "--batch"), request, error);
  if (!output) return NULL;
  gsize left = 0;
  const char *at = g_bytes_get_data(output, &left);
  const char *end = at + left;
  for (guint i = 0; i < ids->len; i++) {
    const char *kind = at + strcspn(at, " \n");
    char *newline = NULL;
    size_t size = g_str_has_prefix(kind, " blob ") ? strtoull(kind + 6, &newline, 10) : 0;
    if (!newline || size + 2 > (size_t)(end - newline)) {
      error_set(error, "git has no content for object %s in %s", (char *)ids->pdata[i], top);
      return NULL;
    }
    char *text = g_memdup2(newline + 1, size + 1);
    text[size] = '\0';
    g_ptr_array_add(blobs, g_bytes_new_take(text, size));
    at = newline + size + 2;
  }
  return g_steal_pointer(&blobs);
}
