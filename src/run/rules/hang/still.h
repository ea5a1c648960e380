// What the files of the rule share: a process that stands still, as its pulse shows it.
#pragma once

#include "log/pulse.h"
#include "run/symbols/stacks.h"

typedef struct {
  Pulse pulse;
  GHashTable *stacks;  // those that were asked for
} Still;

// still.c. Reading checks every id and range, so they are safe as indexes.
Still *still_read(const char *path, GError **error);
bool still_read_head(const char *path, PulseHead *head);
void still_free(Still *still);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Still, still_free)
// Of a thread, and of a collective. NULL if it has no frames.
const Stack *still_stack(Still *still, PulseStack stack);
const Stack *still_call_stack(Still *still, PulseStack stack);
// The driver function that the thread waits in, or NULL.
const char *still_call(const Still *still, const PulseThread *thread);
// The thread of its verdict, or NULL.
const PulseThread *still_thread(const Still *still);

// excuses.c
typedef struct {
  bool uses_cpu;          // the process does, in threads of any kind
  bool helpers_use_cpu;   // processes of the job that don't use the GPU do
  bool writes_much;       // it, or such a process, writes files or pipes
  bool job_listens;       // one of them waits for connections, and none holds a request
  bool is_no_server;      // as the ledger has found
  bool waits_for_a_peer;  // in a collective
} Circumstances;

// Sets `thread` and `in_loop` of its verdict.
void still_choose_thread(Still *still);
bool still_listens(Still *still);
bool still_awaits_peers(Still *still);
bool still_holds_request(Still *still);
// Whether it has a reason to leave the GPU alone. A weak one also fits some hangs.
typedef enum { EXCUSE_NONE, EXCUSE_WEAK, EXCUSE_GOOD } Excuse;
Excuse still_excuse(Still *still, Circumstances around);

// cpu_use.c
typedef struct CpuUse CpuUse;

CpuUse *cpu_use_new(void);
void cpu_use_free(CpuUse *use);
// Looks at this process's descendants again, unless it has just done so.
void cpu_use_update(CpuUse *use);
bool cpu_use_is_busy(const CpuUse *use, int pid);
// Whether any is busy that is not a key of `except`.
bool cpu_use_any_busy(const CpuUse *use, GHashTable *except);
// Whether that process, or any that is not a key of `except`, writes more than a log would.
bool cpu_use_any_writes(const CpuUse *use, int pid, GHashTable *except);
// A rank that a launcher gave to one of them, and that is not a key of `known`; or -1.
int cpu_use_other_rank(const CpuUse *use, GHashTable *known);
// The letter that /proc has for the process, such as 'T' if it is stopped; 0 if it has ended.
char process_state(int pid);
// Whether it is seen to have no mapping of a file of that name, as after an exec.
bool process_has_unmapped(int pid, const char *name);

// peers.c
typedef enum { PEER_UNCONCERNED, PEER_WAITS, PEER_ABSENT, PEER_DIFFERS } PeerRole;

typedef struct {
  PeerRole role;
  PulseCall call;  // the one that it waits in, or called in place of the others'; else its last
  bool has_call, call_is_pending;
} Peer;

typedef struct {
  Peer *peers;  // as the Stills
  int unseen;   // members of that communicator that have no Still
} Meeting;

// The collective that holds the others up, and each process's part in it. Free `peers`.
Meeting meeting_find(const GPtrArray *stills);
bool stills_share_communicator(const Still *a, const Still *b);

// wording.c. The Stills are of one hang, and are put in order of rank. `stacks`, unless NULL, gets
// the stack of each.
Finding *hang_finding(GPtrArray *stills, bool is_final, GString *stacks);
