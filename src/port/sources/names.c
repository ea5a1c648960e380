#include "port/sources/names.h"

#include <string.h>

extern const char hip_names[];
extern const size_t hip_names_size;

static const HeaderRow HEADERS[] = {
#define HEADER(cuda, hip, library) {cuda, hip, library, NULL},
#define LACKING(cuda, library, advice) {cuda, NULL, library, advice},
#include "port/sources/headers.def"
};

static const WarpFunction WARP_FUNCTIONS[] = {
    {"__shfl_sync", WARP_BROADCAST, true, "warp32_shfl", "__shfl"},
    {"__shfl_up_sync", WARP_SHIFT, true, "warp32_shfl_up", "__shfl_up"},
    {"__shfl_down_sync", WARP_SHIFT, true, "warp32_shfl_down", "__shfl_down"},
    {"__shfl_xor_sync", WARP_BUTTERFLY, true, "warp32_shfl_xor", "__shfl_xor"},
    {"__shfl", WARP_BROADCAST, false, "warp32_shfl", "__shfl"},
    {"__shfl_up", WARP_SHIFT, false, "warp32_shfl_up", "__shfl_up"},
    {"__shfl_down", WARP_SHIFT, false, "warp32_shfl_down", "__shfl_down"},
    {"__shfl_xor", WARP_BUTTERFLY, false, "warp32_shfl_xor", "__shfl_xor"},
    {"__ballot_sync", WARP_LANE_SET, true, "warp32_ballot", "__ballot"},
    {"__ballot", WARP_LANE_SET, false, "warp32_ballot", "__ballot"},
    {"__activemask", WARP_LANE_SET, false, "warp32_activemask", "__activemask"},
    {"__match_any_sync", WARP_LANE_SET, true, "warp32_match_any", "__match_any"},
    {"__match_all_sync", WARP_LANE_SET, true, "warp32_match_all", "__match_all"},
    {"__any_sync", WARP_VOTE, true, "warp32_any", "__any"},
    {"__all_sync", WARP_VOTE, true, "warp32_all", "__all"},
    {"__uni_sync", WARP_VOTE, true, "warp32_uni", NULL},
    {"__any", WARP_VOTE, false, "warp32_any", "__any"},
    {"__all", WARP_VOTE, false, "warp32_all", "__all"},
    {"__reduce_add_sync", WARP_REDUCE, true, "warp32_reduce_add", NULL},
    {"__reduce_min_sync", WARP_REDUCE, true, "warp32_reduce_min", NULL},
    {"__reduce_max_sync", WARP_REDUCE, true, "warp32_reduce_max", NULL},
    {"__reduce_and_sync", WARP_REDUCE, true, "warp32_reduce_and", NULL},
    {"__reduce_or_sync", WARP_REDUCE, true, "warp32_reduce_or", NULL},
    {"__reduce_xor_sync", WARP_REDUCE, true, "warp32_reduce_xor", NULL},
    {"__syncwarp", WARP_BARRIER, true, "warp32_sync", "__builtin_amdgcn_wave_barrier"},
};

static Text next_field(const char **at) {
  Text field = {*at, strcspn(*at, "\t\n")};
  *at += field.size + 1;
  return field;
}

// A binary search in the embedded text, so that nothing is loaded at start.
bool name_find(Text cuda, NameRow *row) {
  for (const char *low = hip_names, *high = low + hip_names_size; low < high;) {
    const char *line = low + (high - low) / 2;
    while (line > low && line[-1] != '\n') line--;
    const char *at = line;
    Text name = next_field(&at);
    int order = memcmp(cuda.start, name.start, MIN(cuda.size, name.size));
    if (order == 0 && cuda.size == name.size) {
      row->hip = next_field(&at);
      row->library = next_field(&at);
      row->rule = next_field(&at);
      row->lacking = text_is(row->hip, "-");
      return true;
    }
    if (order < 0 || (order == 0 && cuda.size < name.size)) {
      high = line;
    } else {
      low = strchr(at, '\n') + 1;
    }
  }
  return false;
}

const HeaderRow *header_find(const char *name) {
  for (const HeaderRow *row = HEADERS; row < HEADERS + G_N_ELEMENTS(HEADERS); row++) {
    size_t size = strlen(row->cuda);
    char last = row->cuda[size - 1];
    size_t compared = last == '*' ? size - 1 : last == '/' ? size : size + 1;
    if (strncmp(name, row->cuda, compared) == 0) return row;
  }
  return NULL;
}

const WarpFunction *warp_function_find(Text name) {
  for (size_t i = 0; text_starts(name, "__") && i < G_N_ELEMENTS(WARP_FUNCTIONS); i++) {
    if (text_is(name, WARP_FUNCTIONS[i].cuda)) return &WARP_FUNCTIONS[i];
  }
  return NULL;
}
