// wave-ptx, wave-tensor-core and wave-tile: features that are built around NVIDIA's warp. They
// are found in tokens, because they also stand in signatures and outside functions.
#include "port/scan/body.h"
#include "port/sources/constructs.h"

static void check_ptx(PortFile *file, int i, const Ptx *ptx) {
  if (ptx->lane) {
    file_report(file, "wave-ptx", SEVERITY_ERROR, i, ptx->end, true,
                "inline PTX does not compile for AMD, and this register counts 32 lanes",
                "Use __lane_id() & 31, and build lane masks from that.");
    return;
  }
  g_autofree char *cpp = ptx_as_cpp(file->tokens, ptx, NULL, NULL);
  const char *advice = "Write it in C++.";
  g_autofree char *opcode = cpp ? NULL : ptx_obstacle(file->tokens, ptx, &advice);
  g_autofree char *message = g_strdup_printf(
      cpp ? "inline PTX does not compile for AMD%s"
          : "inline PTX does not compile for AMD, and `%s` has no mechanical equivalent here",
      opcode ?: "");
  file_report(file, "wave-ptx", SEVERITY_ERROR, i, ptx->end, cpp, message, advice)->at_any_width =
      true;
}

// Such a group is right at any width until code counts on its size.
static void check_coalesced(PortFile *file, int i) {
  const Tokens *tokens = file->tokens;
  bool counts = false;
  for (int at = i, end = token_find(tokens, token_find(tokens, i, ";") + 1, ""); at < end; at++) {
    counts |= token_in(tokens, at, "ballot match_any match_all any all warpSize 31 32 16") ||
              names_warp_size(token_text(tokens, at)) ||
              (token_in(tokens, at + 1, "== != ) ]") && names_lanes(token_text(tokens, at)));
  }
  file_report(file, "wave-tile", counts ? SEVERITY_WARNING : SEVERITY_NOTE, i, i, false,
              "on AMD this group has up to 64 threads",
              "Check that nothing keeps its ranks or votes in 32 bits, or sizes an array for 32 of "
              "them.");
}

static void check_tile(PortFile *file, int i) {
  const Tokens *tokens = file->tokens;
  bool is_template = token_is(tokens, i + 1, "<");
  int first = is_template ? i + 2 : token_find(tokens, i + 2, ",") + 1;
  int end = token_find(tokens, first, is_template ? "> ," : "");
  if (file->is_hip || !constant_is(file, first, end - 1, 32)) return;
  file_report(file, "wave-tile", SEVERITY_NOTE, i, end, true,
              "a tile of 32 is half of a 64-lane wavefront, and before ROCm 6.2 it has no votes",
              "Take lane and warp numbers from the tile, never from warpSize, and vote through "
              "warp32_tile(tile).");
}

void check_nvidia_only(PortFile *file) {
  const Tokens *tokens = file->tokens;
  for (int i = 0; i < tokens->count; i++) {
    Ptx ptx;
    if (!token_is_name(tokens, i)) continue;
    if (ptx_at(tokens, i, &ptx)) {
      check_ptx(file, i, &ptx);
    } else if (token_in(tokens, i, "mma_sync load_matrix_sync store_matrix_sync bmma_sync") ||
               (token_is(tokens, i, "fragment") && token_is(tokens, i - 2, "wmma"))) {
      if (file->is_hip && file_mentions(file, "rocwmma")) continue;
      file_report(file, "wave-tensor-core", SEVERITY_ERROR, i, i, false,
                  "tensor-core fragments are spread over 32 lanes, and HIP has no wmma",
                  "Use rocWMMA, and give each tile a wavefront of 64 threads.");
    } else if (token_in(tokens, i, "tiled_partition thread_block_tile")) {
      check_tile(file, i);
    } else if (token_is(tokens, i, "coalesced_threads") && !file->is_hip) {
      check_coalesced(file, i);
    }
  }
}
