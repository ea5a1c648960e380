// wave-size, where the width comes from a library or another header that is not part of the port.
#include "port/scan/body.h"
#include "port/sources/branches.h"
#include "port/sources/widths.h"

static void report(PortFile *file, const OutsideWidth *width) {
  g_autofree char *name = text_dup(tokens_text(file->tokens, width->first, width->last));
  bool fixable = width->replacement || *width->addition;
  g_autofree char *message = g_strdup_printf(
      width->is_guess ? "%s comes from outside the port, and may follow AMD's 64 lanes while the "
                        "ported warps keep to 32"
                      : "%s follows the hardware's width, which is 64 on AMD",
      name);
  file_report(file, "wave-size", SEVERITY_WARNING, width->first, width->last, fixable, message,
              width->is_guess ? "Port its header too, by naming it as a path, or write 32 here."
              : fixable       ? "Say 32."
                              : "Use a form that takes a width of 32, or make the code around it "
                                "right for 64 lanes.");
}

void check_outside_widths(PortFile *file) {
  if (file->is_hip) return;
  WidthSearch search = width_search(file);
  g_autofree Branch *branches = NULL;
  for (int i = 0; i < file->tokens->count; i++) {
    OutsideWidth width;
    if (!outside_width_at(&search, i, &width)) continue;
    if (!branches) branches = branches_of_tokens(file->tokens);
    if (branches[i] != BRANCH_ONLY_AMD) report(file, &width);
  }
}
