// A site's frames with their files, lines and names, and the one at which a finding stands.
#pragma once

#include "log/recording.h"
#include "report/finding.h"

typedef enum {
  OWNER_RUNTIME,  // CUDA, the language, or a GPU framework
  OWNER_LIBRARY,  // any other installed code
  OWNER_USER,
} Owner;

// Its strings are interned, so equal texts have equal addresses.
typedef struct {
  const char *path;      // the source file; the module if `line` is 0
  const char *function;  // demangled, or NULL
  int line, end_line;
  int column, end_column;  // in bytes, from 1; 0 if unknown
  uint32_t offset;         // in the module, for a native frame
  Owner owner;
  bool python;
  bool launch_stub;  // made by nvcc for a kernel
  bool minor;        // a trace has it only as a detail
} Frame;

// One block of memory.
struct Stack {
  unsigned count;
  unsigned place;  // the index of the innermost frame of the user's own code, or the best there is
  Frame frames[];  // innermost first
};

// The first call for a site reads symbols, which is slow: ask only for sites that will be shown.
const Stack *site_stack(const Process *process, uint32_t site);
// The same, but fast: the runtime's native frames have only their module and offset.
const Stack *site_outline(const Process *process, uint32_t site);
// The outline's place. Never NULL.
const Frame *site_place(const Process *process, uint32_t site);

// A site's Python frames, or if it has none its native ones, count from the innermost.
static inline unsigned site_frame_count(const Site *site) {
  return site->record->python_count ? site->record->python_count : site->record->native_count;
}

Frame site_frame(const Process *process, const Site *site, unsigned index);
// The same for the same call, in any site.
uint64_t site_frame_key(const Site *site, unsigned index);
// The Python frame if there is one, else the native. Of a call that was inlined, this is the line
// beside its siblings.
Frame frame_outermost(const Process *process, const LogNativeFrame *native,
                      const LogPythonFrame *python);

// The outline of any frames. The caller frees it.
Stack *stack_new(const Process *process, const LogNativeFrame *native, unsigned native_count,
                 const LogPythonFrame *python, unsigned python_count);
// The same with names for the native frames under Python's, which are never the place.
Stack *stack_of_sample(const Process *process, const LogNativeFrame *native, unsigned native_count,
                       const LogPythonFrame *python, unsigned python_count);
// A stack's place is its innermost frame of the highest rank.
int frame_rank(const Frame *frame);
bool frame_is_library_line(const Frame *frame);

// A finding at the stack's place, with the other frames as its trace.
Finding *finding_on(const Stack *stack, const char *rule, Severity severity);
// The same for a site, with its driver call.
Finding *finding_at(const Process *process, uint32_t site, const char *rule, Severity severity);
// Its path, function, line and offset, for good: equal places have equal addresses. NULL for a
// frame without a path.
const Frame *frame_keep(const Frame *frame);
// "train.py:41", or "libfoo.so+0x1a2b" without a line. The caller frees it.
char *frame_describe(const Frame *frame);
// Names the place, for telling which sites share a finding. The result is interned.
const char *site_place_key(const Process *process, uint32_t site);
// The innermost line of an installed Python package that the place calls, or NULL.
const Frame *site_library_line(const Process *process, uint32_t site);
// Names the place and that line, since one `trainer.fit()` may hold many causes. Interned too.
const char *site_cause_key(const Process *process, uint32_t site);
// True also if neither has one.
bool sites_share_python_stack(const Process *process, uint32_t first, uint32_t second);

// source.c. For an interned path. NULL if the file can't be read.
const char *source_line(const char *path, int line);
// A line of the frame's file without its strings and comments, as a kept folder has it. Decisions
// rest on this, so that they come out the same from there.
const char *source_code(const Frame *frame, int line);
// From now on the file has this text, which is without them already.
void source_replace(const char *path, GBytes *text);
