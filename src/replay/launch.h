// The shapes that the kernels are compiled for and launched with.
#pragma once

#ifndef SAMPLE_THREADS
#define SAMPLE_THREADS 256
#endif
#ifndef USE_SMALL
#define USE_SMALL 1
#endif
#ifndef WIDE_THREADS
#define WIDE_THREADS 128
#endif
#ifndef WIDE_WORDS
#define WIDE_WORDS 4  // loads that a thread has in flight while it copies a wide row
#endif
#ifndef UPDATE_SHARE
#define UPDATE_SHARE 64  // updates that one block applies
#endif

enum {
  CUDA_FANOUT_BITS = 6,
  THREADS = 256,
  UPDATE_CHUNK = 8192,  // for one launch: each block reads all the ids after its own
};
