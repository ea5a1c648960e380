// Checkpoints. A file holds, little-endian:
//
//   Header | a Declaration a column | Extension | checksum |
//   tracks | ages | priorities | each column's rows | checksum
//
// Version 1 has no Extension, tracks or ages, and is written whenever its Extension would be all
// zeros. Only the slots in use are written, and no tree, so either back end can load it. Each
// checksum is the XXH3 of all before it.
#pragma once

#include <stdio.h>
#include <xxhash.h>

#include "replay/buffer.h"

#define MAGIC "GGREPLAY"
enum { NEWEST_VERSION = 2, CHUNK_BYTES = 16 << 20, SAVED_STATE_BYTES = offsetof(State, cleared) };

typedef struct {
  char magic[8];
  uint32_t version, column_count;
  int64_t capacity, num_envs;
  double alpha, eps;
  char state[SAVED_STATE_BYTES];
} Header;

typedef struct {
  int64_t cleared;
  int32_t has_tracks, sequence, burn_in, stride, whole_only, history;
  uint8_t next_of[GG_REPLAY_MAX_COLUMNS];  // counted from 1
} Extension;

_Static_assert(sizeof(Header) == 136 && sizeof(Declaration) == 136 && sizeof(Extension) == 96 &&
                   sizeof(Track) == 24,
               "the format has changed");

typedef struct {
  XXH3_state_t hash;
  gg_replay *buffer;
  const char *path;
  FILE *file;
  char *chunk;
  Header header;
  Declaration declarations[GG_REPLAY_MAX_COLUMNS];
  Extension extension;
  State state;
  Track *tracks;
} Checkpoint;

// checkpoint.c
gg_replay_result file_error(const Checkpoint *checkpoint, const char *doing);
Extension extension_of(const gg_replay *buffer, const State *state);
// How many slots the file holds, once its state and tracks are known.
int64_t stored_count(const Checkpoint *checkpoint);

// restore.c
gg_replay_result load_checkpoint(Checkpoint *checkpoint);
