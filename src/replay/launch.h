// The shapes that the kernels are compiled for and launched with.
#pragma once

enum {
  CUDA_FANOUT_BITS = 6,
  THREADS = 256,
  WIDE_THREADS = 128,
  WIDE_WORDS = 4,       // loads that a thread has in flight while it copies a wide row
  UPDATE_SHARE = 64,    // updates that one block applies
  UPDATE_CHUNK = 8192,  // for one launch: each block reads all the ids after its own
};
