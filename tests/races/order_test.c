// Random programs, ordered by the vector clocks and by brute force: a graph with an edge for each
// of the driver's rules, closed transitively.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "run/rules/race/flag_waits.h"
#include "run/rules/race/order.h"

enum { PROGRAMS = 1500, CALLS = 60, STREAMS = 7, HANDLES = 3, NONE = -1 };

// Call i is two nodes: 2i, its action on the device, and 2i + 1, its return on the host.
typedef unsigned __int128 NodeSet;

static Position entered(Order *order, const Event *event, uint32_t stall) {
  Position position;
  order_enter(order, event, stall, &position);
  return position;
}

static const LogStream streams[STREAMS + 1] = {
    [1] = {.context = 1, .kind = STREAM_LEGACY},
    [2] = {.context = 1, .kind = STREAM_PER_THREAD},
    [3] = {.context = 1},
    [4] = {.context = 1, .non_blocking = true},
    [5] = {.context = 1, .non_blocking = true},
    [6] = {.context = 2, .kind = STREAM_LEGACY},
    [7] = {.context = 2},
};

// What each call makes the host wait for, and up to which view, as the driver documents it.
typedef enum { FOR_NOTHING, FOR_ITSELF, FOR_EARLIER_WORK, FOR_CONTEXT, FOR_ALL, FOR_EVENT } Awaits;

typedef struct {
  Event event;
  bool is_work, on_stream;
  Awaits awaits;
  View last;
} Kind;

#define COPY(how, to, from) \
  { .op = OP_COPY, .flags = (how), .dst_kind = (to), .src_kind = (from) }
static const Kind kinds[] = {
    {{.op = OP_LAUNCH}, true, true, FOR_NOTHING, 0},
    {{.op = OP_LAUNCH}, true, true, FOR_NOTHING, 0},
    {{.op = OP_LAUNCH}, true, true, FOR_NOTHING, 0},
    {{.op = OP_GRAPH_LAUNCH}, true, true, FOR_NOTHING, 0},
    {{.op = OP_ALLOC, .flags = CALL_ASYNC}, true, true, FOR_NOTHING, 0},
    {{.op = OP_FREE, .flags = CALL_ASYNC}, true, true, FOR_NOTHING, 0},
    {{.op = OP_MEMSET, .dst_kind = MEMORY_DEVICE}, true, true, FOR_NOTHING, 0},
    {COPY(0, MEMORY_DEVICE, MEMORY_DEVICE), true, true, FOR_NOTHING, 0},
    {COPY(CALL_ASYNC, MEMORY_PINNED, MEMORY_DEVICE), true, true, FOR_NOTHING, 0},
    {COPY(CALL_ASYNC, MEMORY_DEVICE, MEMORY_PAGEABLE), true, true, FOR_NOTHING, 0},
    {COPY(CALL_ASYNC, MEMORY_PAGEABLE, MEMORY_DEVICE), true, true, FOR_ITSELF, VIEW_PRACTICE},
    {COPY(0, MEMORY_DEVICE, MEMORY_PINNED), true, true, FOR_ITSELF, VIEW_UNSTALLED},
    {COPY(0, MEMORY_DEVICE, MEMORY_PAGEABLE), true, true, FOR_EARLIER_WORK, VIEW_UNSTALLED},
    {{.op = OP_HOST_FUNCTION}, true, true, FOR_ITSELF, VIEW_UNSTALLED},
    {{.op = OP_EVENT_RECORD}, false, true, FOR_NOTHING, 0},
    {{.op = OP_EVENT_RECORD}, false, true, FOR_NOTHING, 0},
    {{.op = OP_STREAM_WAIT_EVENT}, false, true, FOR_NOTHING, 0},
    {{.op = OP_STREAM_WAIT_EVENT}, false, true, FOR_NOTHING, 0},
    {{.op = OP_STREAM_SYNC}, false, false, FOR_EARLIER_WORK, VIEW_UNSTALLED},
    {{.op = OP_STREAM_QUERY}, false, false, FOR_EARLIER_WORK, VIEW_UNSTALLED},
    {{.op = OP_EVENT_SYNC}, false, false, FOR_EVENT, VIEW_UNSTALLED},
    {{.op = OP_EVENT_QUERY}, false, false, FOR_EVENT, VIEW_UNSTALLED},
    {{.op = OP_CONTEXT_SYNC}, false, false, FOR_CONTEXT, VIEW_UNSTALLED},
    {{.op = OP_FREE}, false, false, FOR_ALL, VIEW_PRACTICE},
};

typedef struct {
  Kind kind;
  uint32_t stall;
  Epoch epoch;
  NodeSet before_action[VIEW_COUNT], before_return[VIEW_COUNT];
} Call;

static bool implicitly_ordered(uint32_t a, uint32_t b) {
  bool one_is_legacy = streams[a].kind == STREAM_LEGACY || streams[b].kind == STREAM_LEGACY;
  return a == b || (streams[a].context == streams[b].context && one_is_legacy &&
                    !streams[a].non_blocking && !streams[b].non_blocking);
}

static NodeSet through_action(const Call *calls, int i, View view) {
  return i == NONE ? 0 : calls[i].before_action[view] | (NodeSet)1 << 2 * i;
}

static int last_with_handle(const Call *calls, int i, Op op) {
  for (int j = i - 1; j >= 0; j--)
    if (calls[j].kind.event.op == op && calls[j].kind.event.handle == calls[i].kind.event.handle)
      return j;
  return NONE;
}

static void brute_force(Call *calls, int i, View view) {
  Call *call = &calls[i];
  const Event *event = &call->kind.event;
  NodeSet host = i ? calls[i - 1].before_return[view] : 0, action = host, context = 0, all = 0;
  for (int j = 0; j < i; j++) {
    if (!calls[j].kind.on_stream) continue;
    uint32_t stream = calls[j].kind.event.stream;
    NodeSet done = through_action(calls, j, view);
    if (implicitly_ordered(stream, event->stream)) action |= done;
    if (streams[stream].context == streams[event->stream].context) context |= done;
    all |= done;
  }
  NodeSet recorded = through_action(calls, last_with_handle(calls, i, OP_EVENT_RECORD), view);
  if (event->op == OP_STREAM_WAIT_EVENT) action |= recorded;
  if (event->op == OP_GRAPH_LAUNCH)
    action |= through_action(calls, last_with_handle(calls, i, OP_GRAPH_LAUNCH), view);
  call->before_action[view] = action;
  const NodeSet awaited[] = {0, through_action(calls, i, view), action, context, all, recorded};
  bool counts = view <= call->kind.last && !(call->stall && view == VIEW_UNSTALLED);
  call->before_return[view] = host | (counts ? awaited[call->kind.awaits] : 0);
}

// With what brute force says of each call.
static void random_program(GRand *random, Call calls[CALLS]) {
  for (int i = 0; i < CALLS; i++) {
    Call *call = &calls[i];
    *call = (Call){.kind = kinds[g_rand_int_range(random, 0, G_N_ELEMENTS(kinds))]};
    call->kind.event.stream = g_rand_int_range(random, 1, STREAMS + 1);
    call->kind.event.handle = g_rand_int_range(random, 1, HANDLES + 1) +
                              (call->kind.event.op == OP_GRAPH_LAUNCH ? HANDLES : 0);
    call->stall = g_rand_int_range(random, 0, 3) == 0;
    for (View view = 0; view < VIEW_COUNT; view++) brute_force(calls, i, view);
  }
}

static int make_table(void **state) {
  *state = stream_table_new();
  for (int id = 1; id <= STREAMS; id++) stream_table_add(*state, &streams[id]);
  return 0;
}

static int free_table(void **state) {
  stream_table_free(*state);
  return 0;
}

// Returns how many earlier operations the clock covers, and adds those that it doesn't to `apart`.
static size_t compare(const Call *calls, int count, const Clock *clock, const NodeSet *expected,
                      size_t *apart) {
  size_t covered = 0;
  for (int j = 0; j < count; j++) {
    for (View view = 0; calls[j].kind.is_work && view < VIEW_COUNT; view++) {
      bool ordered = expected[view] >> 2 * j & 1;
      assert_int_equal(clock_covers(clock, calls[j].epoch, view), ordered);
      covered += ordered;
      *apart += !ordered;
    }
  }
  return covered;
}

static Order *order_with_events(const StreamTable *table) {
  Order *order = order_new(table);
  for (uint64_t handle = 1; handle <= HANDLES; handle++)
    order_leave(order, &(Event){.op = OP_EVENT_CREATE, .handle = handle}, 0);
  return order;
}

static void clocks_agree_with_brute_force(void **state) {
  size_t ordered = 0, apart = 0;
  for (guint32 seed = 0; seed < PROGRAMS; seed++) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    Order *order = order_with_events(*state);
    Call calls[CALLS];
    random_program(random, calls);
    for (int i = 0; i < CALLS; i++) {
      Call *call = &calls[i];
      Position position = entered(order, &call->kind.event, call->stall);
      call->epoch = position.epoch;
      if (call->kind.is_work)
        ordered += compare(calls, i, position.before, call->before_action, &apart);
      order_leave(order, &call->kind.event, call->stall);
      ordered += compare(calls, i + 1, order_host(order), call->before_return, &apart);
    }
    order_free(order);
  }
  assert_true(ordered > apart / 10 && apart > ordered / 10);
}

// Calls before a restart are only skimmed, or missed. What is ordered among the later ones still
// is; and where none was missed, nothing else is.
static void a_restart_invents_no_race(void **state) {
  for (guint32 seed = 0; seed < PROGRAMS; seed++) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    int stop = g_rand_int_range(random, 0, CALLS / 3), start = stop + (int)(seed / 2 % (CALLS / 3));
    bool misses = seed % 2;
    Order *order = order_with_events(*state);
    Call calls[CALLS];
    random_program(random, calls);
    for (int i = 0; i < CALLS; i++) {
      Call *call = &calls[i];
      if (i == start) order_restart(order, misses);
      if (i >= stop && i < start) {
        if (!misses) order_skim(order, &call->kind.event);
        continue;
      }
      Position position = entered(order, &call->kind.event, call->stall);
      call->epoch = position.epoch;
      for (int j = start; call->kind.is_work && j < i; j++) {
        bool ordered = call->before_action[VIEW_PROMISED] >> 2 * j & 1;
        if (calls[j].kind.is_work && (ordered || !misses))
          assert_int_equal(clock_covers(position.before, calls[j].epoch, VIEW_PROMISED), ordered);
      }
      order_leave(order, &call->kind.event, call->stall);
    }
    order_free(order);
  }
}

static Access work_at(Epoch epoch) {
  return (Access){.epoch = epoch};
}

// Every launch here is of an unknown kernel, which may wait for a flag.
static void only_a_waiter_before_one_of_a_pair_gives_doubt(void **state) {
  Kernels *kernels = kernels_new(NULL, NULL);
  size_t doubted = 0, sure = 0;
  for (guint32 seed = 0; seed < PROGRAMS / 3; seed++) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    Order *order = order_with_events(*state);
    FlagWaits *waits = flag_waits_new(kernels, false);
    Call calls[CALLS];
    random_program(random, calls);
    NodeSet waiters = 0;
    for (int i = 0; i < CALLS; i++) {
      Call *call = &calls[i];
      Position position = entered(order, &call->kind.event, call->stall);
      Access later = work_at(call->epoch = position.epoch);
      if (call->kind.is_work) flag_waits_place(waits, call->epoch, position.before);
      if (call->kind.event.op == OP_LAUNCH) {
        flag_waits_add(waits, call->epoch, &(Waiter){0});
        waiters |= (NodeSet)1 << 2 * i;
      }
      for (int j = 0; call->kind.is_work && j < i; j++) {
        if (!calls[j].kind.is_work || call->before_action[VIEW_SIGNALLED] >> 2 * j & 1) continue;
        NodeSet first = through_action(calls, j, VIEW_PROMISED);
        NodeSet one = first | through_action(calls, i, VIEW_SIGNALLED),
                both = first & through_action(calls, i, VIEW_PROMISED);
        bool expected = waiters & one & ~both;
        Access earlier = work_at(calls[j].epoch);
        assert_int_equal(flag_waits_between(waits, &earlier, &later, position.before),
                         expected ? DOUBT_FLAG : DOUBT_NONE);
        *(expected ? &doubted : &sure) += 1;
      }
      order_leave(order, &call->kind.event, call->stall);
    }
    flag_waits_free(waits);
    order_free(order);
  }
  kernels_free(kernels);
  assert_true(doubted > sure / 10 && sure > doubted / 10);
}

// Lane 1 goes on to learn of a long row of waiters on lane 0, after its first work knew none.
static void what_a_long_run_drops_only_adds_doubt(G_GNUC_UNUSED void **state) {
  enum { LAUNCHES = 40000 };
  Kernels *kernels = kernels_new(NULL, NULL);
  FlagWaits *waits = flag_waits_new(kernels, false);
  Clock none = {0}, clock = {0}, early = {0};
  flag_waits_place(waits, (Epoch){1, 1}, &none);
  for (uint32_t tick = 1; tick <= LAUNCHES; tick++) {
    flag_waits_place(waits, (Epoch){0, tick}, &none);
    flag_waits_add(waits, (Epoch){0, tick}, &(Waiter){.kernel = tick % 3});
    clock_set(&clock, (Epoch){0, tick});
    flag_waits_place(waits, (Epoch){1, tick + 1}, &clock);
  }
  Access first = work_at((Epoch){1, 1}), last = work_at((Epoch){1, LAUNCHES + 1});
  Access later = work_at((Epoch){2, 1});
  for (uint32_t tick = 1; tick < LAUNCHES; tick += 61) {
    clock_set(&early, (Epoch){0, tick});
    assert_int_equal(flag_waits_between(waits, &first, &later, &early), DOUBT_FLAG);
  }
  assert_int_equal(flag_waits_between(waits, &last, &later, &clock), DOUBT_NONE);
  clock_clear(&early);
  clock_clear(&clock);
  flag_waits_free(waits);
  kernels_free(kernels);
}

static void a_gate_outlives_a_restart(void **state) {
  Order *order = order_new(*state);
  Event launch = {.op = OP_LAUNCH, .stream = 4};
  order_skim(order, &(Event){.op = OP_STREAM_MEMORY_OP, .stream = 4});
  order_restart(order, false);
  assert_true(entered(order, &launch, 0).gated);
  order_leave(order, &launch, 0);
  order_leave(order, &(Event){.op = OP_STREAM_SYNC, .stream = 4}, 0);
  assert_false(entered(order, &launch, 0).gated);
  order_free(order);
}

static Epoch submit(Order *order, Op op, uint32_t stream) {
  Event event = {.op = op, .stream = stream};
  Epoch epoch = entered(order, &event, 0).epoch;
  order_leave(order, &event, 0);
  return epoch;
}

static void a_stream_for_each_step_needs_one_lane(G_GNUC_UNUSED void **state) {
  enum { STEPS = 5000 };
  StreamTable *table = stream_table_new();
  for (int id = 1; id <= STEPS + 2; id++) stream_table_add(table, &(LogStream){0});
  Order *order = order_new(table);
  for (uint32_t stream = 1; stream <= STEPS; stream++) {
    assert_int_equal(submit(order, OP_LAUNCH, stream).lane, 0);
    submit(order, OP_STREAM_SYNC, stream);
    submit(order, OP_STREAM_DESTROY, stream);
  }
  Epoch unfinished = submit(order, OP_LAUNCH, STEPS + 1);
  submit(order, OP_STREAM_DESTROY, STEPS + 1);
  assert_int_not_equal(submit(order, OP_LAUNCH, STEPS + 2).lane, unfinished.lane);
  order_free(order);
  stream_table_free(table);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(clocks_agree_with_brute_force),
      cmocka_unit_test(a_restart_invents_no_race),
      cmocka_unit_test(only_a_waiter_before_one_of_a_pair_gives_doubt),
      cmocka_unit_test(what_a_long_run_drops_only_adds_doubt),
      cmocka_unit_test(a_gate_outlives_a_restart),
      cmocka_unit_test(a_stream_for_each_step_needs_one_lane),
  };
  return cmocka_run_group_tests(tests, make_table, free_table);
}
