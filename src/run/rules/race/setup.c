#include "run/rules/race/setup.h"

#include "run/symbols/stacks.h"

enum { MAX_CLEARED = 64 };

struct Setup {
  const Process *process;
  const Allocations *allocations;
  History *history;
  GHashTable *unused;  // stream id -> the site that made it, until it has any other work
  struct {
    uint64_t address, bytes;
  } cleared[MAX_CLEARED];
  unsigned count;
};

Setup *setup_new(const Process *process, const Allocations *allocations, History *history) {
  Setup *setup = g_new(Setup, 1);
  *setup = (Setup){process, allocations, history, .unused = g_hash_table_new(NULL, NULL)};
  return setup;
}

void setup_free(Setup *setup) {
  g_hash_table_unref(setup->unused);
  g_free(setup);
}

// Whether both calls come from inside one call that the user's code made. A thread of a framework
// has no frame of the user's; there, from one library.
static bool inside_one_call(const Process *process, uint32_t a, uint32_t b) {
  const Stack *first = site_outline(process, a), *second = site_outline(process, b);
  if (site_place_key(process, a) == site_place_key(process, b)) return true;
  return site_place(process, a)->owner != OWNER_USER &&
         site_place(process, b)->owner != OWNER_USER && first->count && second->count &&
         first->frames[0].path == second->frames[0].path &&
         first->frames[0].owner == OWNER_RUNTIME && !first->frames[0].python;
}

static bool initialises(const Setup *setup, const Event *event, uint32_t stream_site) {
  const Allocation *memory = allocations_at(setup->allocations, event->dst);
  bool fills = event->op == OP_MEMSET || (event->op == OP_COPY && is_host_memory(event->src_kind));
  return fills && memory && memory->kind == MEMORY_DEVICE &&
         inside_one_call(setup->process, stream_site, event->site) &&
         inside_one_call(setup->process, memory->site, event->site);
}

void setup_add_event(Setup *setup, const Event *event) {
  gpointer stream = GUINT_TO_POINTER(event->stream);
  if (event->op == OP_STREAM_CREATE) {
    g_hash_table_insert(setup->unused, stream, GUINT_TO_POINTER(event->site));
  } else if (event->op == OP_MODULE_LOAD || (event->op == OP_ALLOC && !event->stream)) {
    for (; setup->count; setup->count--)
      history_forget(setup->history, setup->cleared[setup->count - 1].address,
                     setup->cleared[setup->count - 1].bytes);
  } else if (g_hash_table_size(setup->unused)) {
    uint32_t made_at = GPOINTER_TO_UINT(g_hash_table_lookup(setup->unused, stream));
    if (made_at && setup->count < MAX_CLEARED && initialises(setup, event, made_at)) {
      setup->cleared[setup->count].address = event->dst;
      setup->cleared[setup->count++].bytes = event->bytes;
    } else if (made_at) {
      g_hash_table_remove(setup->unused, stream);
    }
  }
}
