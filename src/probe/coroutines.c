// Suspended coroutines are on no thread's stack. But Python's collector lists objects by age, so
// when an event loop goes to sleep, those that it has just made are at the ends of the lists. They
// are followed from then until they finish. Free-threaded builds have no such lists.
#include <stdlib.h>

#include "probe/python_memory.h"
#include "probe/sampler.h"

// Offsets in bytes. In 3.10 a coroutine points to its frame, which holds the state.
typedef struct {
  int minor;
  int generations;           // in the interpreter's state
  int frame, state, awaits;  // in a coroutine; and the state of one that is suspended
  int stack, depth;          // in a frame; without `stack`, `depth` is a pointer past the top
} Layout;

static const Layout LAYOUTS[] = {
    {10, 640, 16, 108, -1, 64, 80}, {11, 672, 80, 75, -1, 72, 64},  {12, 136, 72, 67, -1, 72, 64},
    {13, 7424, 72, 67, -1, 72, 64}, {14, 7432, 72, 67, -1, -1, 64}, {15, 7408, 72, 67, 2, -1, 64},
};

enum {
  MAX_KNOWN = 512,
  MAX_CHAIN = 64,
  GENERATIONS = 3,
  GENERATION_SIZE = 24,
  NEWEST = 512,  // objects looked at in a list
  GC_HEAD = 16,
  GC_FLAG_BITS = 3,
  OBJECT_TYPE = 8,
  FRAME_GENERATOR_310 = 88,
};

static uintptr_t known[MAX_KNOWN];  // oldest first
static unsigned known_count;
static uintptr_t last_ends[GENERATIONS];
static Remote pages;

static const Layout *layout_now(void) {
  for (size_t i = 0; interpreter.layout && i < sizeof LAYOUTS / sizeof *LAYOUTS; i++) {
    if (LAYOUTS[i].minor == interpreter.layout->minor && !interpreter.layout->free_threaded)
      return interpreter.coroutine_type && !interpreter.is_finalizing() ? &LAYOUTS[i] : NULL;
  }
  return NULL;
}

static bool is_coroutine(Remote *remote, uintptr_t object) {
  return read_word(remote, object + OBJECT_TYPE) == interpreter.coroutine_type &&
         read_int(remote, object) > 0;
}

// The coroutine that has this frame, or 0.
static uintptr_t owner_of(const Layout *layout, Remote *remote, uintptr_t frame) {
  uintptr_t owner =
      layout->minor == 10 ? read_word(remote, frame + FRAME_GENERATOR_310) : frame - layout->frame;
  return owner && is_coroutine(remote, owner) ? owner : 0;
}

static void remember(uintptr_t coroutine) {
  unsigned at = 0;
  while (at < known_count && known[at] != coroutine) at++;
  if (at < known_count) return;
  if (known_count == MAX_KNOWN) memmove(known, known + 1, --known_count * sizeof *known);
  known[known_count++] = coroutine;
}

void coroutines_find_new(void) {
  const Layout *layout = layout_now();
  uintptr_t state = layout && interpreter.main ? (uintptr_t)interpreter.main() : 0;
  for (int age = GENERATIONS; state && age-- > 0;) {
    uintptr_t head = state + layout->generations + (uintptr_t)age * GENERATION_SIZE;
    uintptr_t words[4] = {0}, found[NEWEST];  // next, previous, count of references, type
    read_remote(head, words, GC_HEAD);
    if (age && words[1] == last_ends[age]) continue;
    last_ends[age] = words[1];
    unsigned count = 0;
    for (int seen = 0; seen < NEWEST; seen++) {
      uintptr_t at = words[1] & ~(uintptr_t)GC_FLAG_BITS;
      if (at == head || !read_remote(at, words, sizeof words)) break;
      if (words[3] == interpreter.coroutine_type) found[count++] = at + GC_HEAD;
    }
    while (count) remember(found[--count]);
  }
}

void coroutines_adopt(const PythonStack *stack) {
  static PythonStack copy;
  const Layout *layout = layout_now();
  if (!layout || !read_remote((uintptr_t)stack, &copy, sizeof copy)) return;
  remote_start(&pages);
  for (unsigned i = 0; i < copy.count && i < MAX_PYTHON_FRAMES; i++) {
    uintptr_t owner = owner_of(layout, &pages, copy.frames[i].frame);
    if (owner) remember(owner);
  }
}

// False unless it is suspended. What it awaits is at the top of its stack, or from 3.15 just below.
static bool read_suspended(const Layout *layout, Remote *remote, uintptr_t coroutine,
                           PythonFrame *out, uintptr_t *awaited) {
  enum { TAG_BITS = 3 };
  bool apart = layout->minor == 10;
  uintptr_t frame = coroutine + layout->frame, top = 0;
  if (apart && !(frame = read_word(remote, frame))) return false;
  int8_t state = 0;
  read_memory(remote, (apart ? frame : coroutine) + layout->state, &state, 1);
  if (state != layout->awaits) return false;
  uintptr_t at = frame + interpreter.layout->instruction;
  *out = (PythonFrame){read_word(remote, frame + interpreter.layout->code) & ~(uintptr_t)TAG_BITS,
                       apart ? (uintptr_t)read_int(remote, at) : read_word(remote, at), frame};
  if (layout->stack < 0) {
    top = read_word(remote, frame + layout->depth);
  } else {
    top = apart ? read_word(remote, frame + layout->stack) : frame + layout->stack;
    top += read_int(remote, frame + layout->depth) * sizeof top;
  }
  top -= (layout->minor >= 15 ? 2 : 1) * sizeof top;
  *awaited = read_word(remote, top) & ~(uintptr_t)TAG_BITS;
  return true;
}

// The frames are old, so one counts only if it still runs the same code.
unsigned coroutines_resume_at(const PythonFrame *earlier, unsigned count, PythonFrame *out,
                              unsigned most) {
  const Layout *layout = layout_now();
  Remote remote;
  unsigned first = most;
  while (layout && first == most && count-- > 0) {
    uintptr_t at = owner_of(layout, remote_start(&remote), earlier[count].frame);
    PythonFrame frame;
    while (first && at && is_coroutine(&remote, at) &&
           read_suspended(layout, &remote, at, &frame, &at) &&
           (first < most || frame.code == earlier[count].code))
      out[--first] = frame;
  }
  memmove(out, out + first, (most - first) * sizeof *out);
  return most - first;
}

typedef struct {
  PythonFrame frame;
  uintptr_t awaited;
  int callee;  // its index, or -1
  bool suspended, is_awaited;
} Link;

static void forget_finished(void) {
  unsigned kept = 0;
  for (unsigned i = 0; i < known_count; i++)
    if (is_coroutine(&pages, known[i])) known[kept++] = known[i];
  known_count = kept;
}

unsigned coroutines_list(uint32_t *nodes, unsigned most) {
  static Link links[MAX_KNOWN];
  const Layout *layout = layout_now();
  if (!layout) return 0;
  remote_start(&pages);
  forget_finished();
  for (unsigned i = 0; i < known_count; i++) {
    Link *link = &links[i];
    *link = (Link){.callee = -1};
    link->suspended = read_suspended(layout, &pages, known[i], &link->frame, &link->awaited);
    if (link->suspended && known_count < MAX_KNOWN && is_coroutine(&pages, link->awaited))
      remember(link->awaited);
  }
  for (unsigned i = 0; i < known_count; i++) {
    for (unsigned j = 0; links[i].suspended && links[i].callee < 0 && j < known_count; j++) {
      if (known[j] != links[i].awaited || !links[j].suspended) continue;
      links[i].callee = (int)j;
      links[j].is_awaited = true;
    }
  }
  unsigned count = 0;
  for (unsigned i = known_count; i-- > 0 && count < most;) {
    if (!links[i].suspended || links[i].is_awaited) continue;
    PythonFrame frames[MAX_CHAIN];
    unsigned first = MAX_CHAIN;
    for (int at = (int)i; at >= 0 && first; at = links[at].callee)
      frames[--first] = links[at].frame;
    uint32_t node = sample_python_frames(&pages, frames + first, MAX_CHAIN - first);
    bool again = !node;
    for (unsigned j = 0; j < count; j++) again |= nodes[j] == node;
    if (!again) nodes[count++] = node;
  }
  return count;
}
