// --abort-on. The forbidden call goes into the log, with the rule's name as its handle, and the
// command prints its backtrace.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "log/settings.h"
#include "probe/probe.h"

enum { DEFAULT_STREAM, READBACK, SYNC, BLOCKING_UPLOAD, HOT_ALLOC, RULE_COUNT, NO_RULE };
static const char *const RULE_IDS[RULE_COUNT] = {ABORTABLE_RULES};

static atomic_uint forbidden_rules = 1U << RULE_COUNT;  // that bit: not read yet
static _Atomic uint64_t only_stream;
static _Atomic(bool (*)(void)) wrong_stream_handler;

static OFF_LAUNCH_PATH unsigned read_rules(void) {
  unsigned rules = 0;
  for (const char *id = NULL; (id = probe_setting_after(SETTING_ABORT_ON, id));) {
    for (unsigned rule = 0; rule < RULE_COUNT; rule++) {
      rules |= (unsigned)(strcmp(id, RULE_IDS[rule]) == 0) << rule;
    }
  }
  forbidden_rules = rules;
  return rules;
}

static bool is_wrong_stream(const ProbeCall *call) {
  if (!call->stream || !op_puts_work_on_stream(call->row->op)) return false;
  uint64_t only = only_stream;
  return only ? call->stream->info.handle != only : call->stream->info.kind != STREAM_CREATED;
}

// A wait straight after a queued copy is that copy's stall.
static unsigned stall_rule(Effect effect, Effect before) {
  if (effect == EFFECT_DOWNLOAD || effect == EFFECT_STAGED_DOWNLOAD) return READBACK;
  if (effect == EFFECT_UPLOAD) return BLOCKING_UPLOAD;
  if (effect == EFFECT_ALLOCATION) return HOT_ALLOC;
  if (effect != EFFECT_WAIT) return NO_RULE;
  if (before == EFFECT_QUEUED_DOWNLOAD || before == EFFECT_STAGED_DOWNLOAD) return READBACK;
  return before == EFFECT_QUEUED_UPLOAD || before == EFFECT_STAGED_UPLOAD ? BLOCKING_UPLOAD : SYNC;
}

const char *policy_broken_rule(Thread *thread, const ProbeCall *call) {
  unsigned rules = atomic_load_explicit(&forbidden_rules, memory_order_relaxed);
  if (rules >> RULE_COUNT) rules = read_rules();
  if (!rules) return NULL;
  if ((rules >> DEFAULT_STREAM & 1) && is_wrong_stream(call)) return RULE_IDS[DEFAULT_STREAM];

  const LogCall *record = &call->record;
  Effect effect = call_effect(call->row->op, record->flags, record->dst_kind, record->src_kind);
  unsigned rule = stall_rule(effect, thread->last_effect);
  if (effect != EFFECT_NONE) thread->last_effect = effect;
  return rule != NO_RULE && (rules >> rule & 1) && regions_open() ? RULE_IDS[rule] : NULL;
}

void policy_enforce(const ProbeCall *call, const char *rule) {
  bool (*may_go_on)(void) = wrong_stream_handler;
  bool go_on = may_go_on && rule == RULE_IDS[DEFAULT_STREAM] && may_go_on();
  fflush(stdout);
  if (go_on) return;
  if (!log_is_read()) fprintf(stderr, "gpuguard: %s breaks --abort-on %s\n", call->row->name, rule);
  abort();
}

// Under --abort-on default-stream, forbids every other stream too. NULL ends that.
EXPORT void gg_probe_allow_only_stream(void *stream) {
  only_stream = (uintptr_t)stream;
}

// Turns on --abort-on default-stream from inside the program. The handler is called for each wrong
// stream, and returns whether to go on.
EXPORT void gg_probe_forbid_default_streams(bool (*handler)(void)) {
  wrong_stream_handler = handler;
  forbidden_rules = read_rules() | 1U << DEFAULT_STREAM;
}
