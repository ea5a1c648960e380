#include <errno.h>
#include <ftw.h>
#include <glib.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utime.h>

#include "../report/testing.h"
#include "base/outputs.h"
#include "base/paths.h"
#include "base/pool.h"
#include "base/save.h"

static int enter_new_folder(void **state) {
  umask(022);
  *state = g_dir_make_tmp("save-XXXXXX", NULL);
  return chdir(*state);
}

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status,
                        G_GNUC_UNUSED int type, G_GNUC_UNUSED struct FTW *walk) {
  return remove(path);
}

static int remove_folder(void **state) {
  g_autofree char *folder = *state;
  return chdir("/") || nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static int save_text(const char *path, const char *text) {
  return save_bytes(path, text, strlen(text), (SaveOptions){0});
}

static void assert_holds(const char *path, const char *expected, mode_t mode) {
  g_autofree char *text = NULL;
  assert_true(g_file_get_contents(path, &text, NULL, NULL));
  assert_string_equal(text, expected);
  struct stat status;
  stat(path, &status);
  assert_int_equal(status.st_mode & 07777, mode);
}

static int entries(void) {
  g_autoptr(GDir) listing = g_dir_open(".", 0, NULL);
  int count = 0;
  while (g_dir_read_name(listing)) count++;
  return count;
}

TEST(links_and_modes_are_kept) {
  mkdir("store", 0777);
  assert_int_equal(symlink("../real", "store/second") || symlink("store/second", "first"), 0);
  assert_int_equal(save_text("first", "new"), 0);
  assert_holds("real", "new", 0644);
  chmod("real", 0750);
  assert_int_equal(save_bytes("first", "again", 5, (SaveOptions){.durable = true}), 0);
  assert_holds("real", "again", 0750);
  assert_true(g_file_test("first", G_FILE_TEST_IS_SYMLINK));
  assert_int_equal(save_bytes("key", "k", 1, (SaveOptions){.mode = 0600}), 0);
  assert_holds("key", "k", 0600);
}

TEST(what_cannot_be_saved_is_left_alone) {
  save_text("kept", "old");
  chmod("kept", 0444);
  assert_int_equal(symlink("loop", "loop"), 0);
  assert_int_equal(save_text("kept", "new"), EACCES);
  assert_int_equal(save_text(".", "new"), EISDIR);
  assert_int_equal(save_text("missing/file", "new"), ENOENT);
  assert_int_equal(save_text("folder/", "new"), ENOTDIR);
  assert_int_equal(save_text("loop", "new"), ELOOP);
  assert_int_equal(save_text("", "new"), ENOENT);
  assert_int_equal(save_text("/dev/full", "new"), ENOSPC);
  assert_holds("kept", "old", 0444);
  assert_int_equal(entries(), 2);
}

TEST(a_failed_write_keeps_the_old_file) {
  save_text("file", "old");
  struct rlimit before;
  getrlimit(RLIMIT_FSIZE, &before);
  signal(SIGXFSZ, SIG_IGN);
  g_autofree char *large = g_strnfill(100000, 'x');
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, before.rlim_max});
  int cause = save_text("file", large);
  setrlimit(RLIMIT_FSIZE, &before);
  assert_int_equal(cause, EFBIG);
  assert_holds("file", "old", 0644);
  assert_int_equal(entries(), 1);
}

TEST(only_dead_writers_files_are_cleared) {
  Save living;
  assert_int_equal(save_begin(&living, "living", (SaveOptions){0}), 0);
  if (fork() == 0) {
    Save killed;
    save_begin(&killed, "killed", (SaveOptions){0});
    raise(SIGKILL);
  }
  wait(NULL);
  assert_int_equal(entries(), 2);
  save_text(".gpuguard-saving-elsewhere-recent", "");
  save_text(".gpuguard-saving-elsewhere-old", "");
  utime(".gpuguard-saving-elsewhere-old", &(struct utimbuf){1, 1});
  fputs("whole", living.file);
  assert_int_equal(save_text("other", ""), 0);
  assert_int_equal(save_commit(&living), 0);
  assert_holds("living", "whole", 0644);
  assert_holds(".gpuguard-saving-elsewhere-recent", "", 0644);
  assert_int_equal(entries(), 3);
}

static void save_one(void *causes, size_t index, G_GNUC_UNUSED uint32_t worker) {
  ((int *)causes)[index] = save_text("shared", "whole");
}

TEST(writers_at_once_all_succeed) {
  int causes[400];
  pool_run_once(4, G_N_ELEMENTS(causes), save_one, causes);
  for (size_t i = 0; i < G_N_ELEMENTS(causes); i++) assert_int_equal(causes[i], 0);
  assert_holds("shared", "whole", 0644);
  assert_int_equal(entries(), 1);
}

TEST(an_output_is_no_input_under_any_name) {
  save_text("in", "");
  mkdir("sub", 0777);
  assert_int_equal(symlink("in", "soft") || link("in", "hard") || symlink("new", "dangling"), 0);
  const NamedFile inputs[] = {{NULL, "absent"}, {"in", "the data"}};
  OutputsError error;
  static const char *const names[] = {"in", "./in", "sub/../in", "none/../in", "soft", "hard"};
  for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
    assert_false(outputs_check(&(NamedFile){names[i], "-o"}, 1, inputs, 2, &error));
    assert_non_null(strstr(error.message, "would overwrite an input, in (the data)"));
  }
  const NamedFile twice[] = {{"new", "-o"}, {"dangling", "--html"}};
  assert_false(outputs_check(twice, 2, inputs, 2, &error));
  assert_non_null(strstr(error.message, "-o and --html would both write"));
  const NamedFile fine[] = {{"new", "-o"}, {NULL, "-p"}, {"/dev/null", "-q"}, {"/dev/null", "-r"}};
  assert_true(outputs_check(fine, 4, inputs, 2, &error));
  assert_true(path_is_within("sub/a/b", "./sub/") && path_is_within("sub", "/"));
  assert_false(path_is_within("subway", "sub") || path_is_within("sub/../in", "sub"));
}

#define IN_NEW_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_new_folder, remove_folder)

int main(void) {
  const struct CMUnitTest tests[] = {
      IN_NEW_FOLDER(links_and_modes_are_kept),
      IN_NEW_FOLDER(what_cannot_be_saved_is_left_alone),
      IN_NEW_FOLDER(a_failed_write_keeps_the_old_file),
      IN_NEW_FOLDER(only_dead_writers_files_are_cleared),
      IN_NEW_FOLDER(writers_at_once_all_succeed),
      IN_NEW_FOLDER(an_output_is_no_input_under_any_name),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
