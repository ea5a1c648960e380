// Ranks that spend their steps alike, folded together so that a thousand fit on a screen.
#pragma once

#include "run/profile/ranks/ranks.h"

typedef struct {
  GPtrArray *rows;  // of RankRow, by rank
  RankRow mean;     // with the first one's cause
  char *names, *where, *remark;
} RankGroup;

// The late ones first. In a small job, each rank is a group.
GPtrArray *rank_groups(const Ranks *ranks);
// "node3 GPU 1"
char *rank_where(const RankRow *row);
// Whether it is late, and what leaves its GPU idle most; may be empty.
char *rank_remark(const RankRow *row);
// Its GPU's number in its own process, or -1.
int rank_device(const RankRow *row);
// "1024 ranks on 128 hosts"
void append_job_size(GString *out, const Ranks *ranks);
