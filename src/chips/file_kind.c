// Tells a chip and a saved search from other files, even if it is damaged or of a later version.
#include <stdio.h>
#include <sys/stat.h>

#include "chips/text.h"

enum { HEAD_BYTES = 1 << 16 };

gg_chips_file_kind gg_chips_kind_of_file(const char *path) {
  struct stat status;
  FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
  if (!file) return GG_CHIPS_FILE_OTHER;
  char head[HEAD_BYTES];
  size_t size = fread(head, 1, sizeof head, file);
  fclose(file);
  if (gg_chips_state_version(head, size)) return GG_CHIPS_FILE_STATE;
  Scanner in;
  bool is_chip = scan_start(&in, head, size, path, NULL) && scan_line(&in) &&
                 scan_token(&in, "CHIP") && scan_token(&in, "v") && scan_line(&in) &&
                 scan_token(&in, "FEATURES");
  return is_chip ? GG_CHIPS_FILE_CHIP : GG_CHIPS_FILE_OTHER;
}
