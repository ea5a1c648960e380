// The unwinder of libgcc starts only from its caller, and would fault on a stack that changes. So
// this takes from .eh_frame just where a frame ends and keeps its frame pointer, and reads the
// stack through the kernel.
#include "probe/frame_rules.h"

#include "probe/python_memory.h"

enum { RBP = 6, RSP = 7, RETURN_ADDRESS = 16, MAX_RULES = 1 << 16, MAX_REMEMBERED = 8 };

// DW_CFA_*. The last three have an operand in their low six bits.
enum {
  NOP = 0x00,
  ADVANCE_1 = 0x02,
  ADVANCE_2 = 0x03,
  ADVANCE_4 = 0x04,
  REMEMBER_STATE = 0x0a,
  RESTORE_STATE = 0x0b,
  DEF_CFA = 0x0c,
  DEF_CFA_REGISTER = 0x0d,
  DEF_CFA_OFFSET = 0x0e,
  ARGS_SIZE = 0x2e,
  ADVANCE = 0x40,
  OFFSET = 0x80,
  RESTORE = 0xc0,
};

// It fits a Map's value, and is never zero there.
typedef struct {
  uint32_t size;       // from the base register to the frame's end
  uint16_t rbp_saved;  // so many words below that end; 0 if it is left alone
  uint8_t base;        // RSP or RBP; anything else ends the stack
  bool is_last : 1, is_known : 1;
} Rule;

typedef struct {
  void *text, *data, *function;
} Bases;

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): libgcc has no header
// for it
const uint8_t *_Unwind_Find_FDE(void *address, Bases *bases);

static Map rules;

static uint64_t take_number(const uint8_t **at) {
  uint64_t value = 0;
  for (unsigned shift = 0;; shift += 7) {
    uint8_t byte = *(*at)++;
    value |= (uint64_t)(byte & 0x7f) << shift % 64;
    if (!(byte & 0x80)) return value;
  }
}

static uint32_t take_bytes(const uint8_t **at, size_t size) {
  uint32_t value = 0;
  memcpy(&value, *at, size);
  *at += size;
  return value;
}

// Follows the instructions for `distance` bytes of code. False at one that compilers don't use for
// plain functions.
static bool follow(const uint8_t *at, const uint8_t *end, uint64_t distance, Rule *rule) {
  Rule remembered[MAX_REMEMBERED];
  unsigned depth = 0;
  for (uint64_t passed = 0; at < end && passed <= distance;) {
    uint8_t code = *at++, operand = code & 0x3f;
    switch (code >= ADVANCE ? code - operand : code) {
      case NOP:
        break;
      case ADVANCE:
        passed += operand;
        break;
      case ADVANCE_1:
      case ADVANCE_2:
      case ADVANCE_4:
        passed += take_bytes(&at, 1U << (code - ADVANCE_1));
        break;
      case OFFSET:
      case RESTORE: {
        uint64_t words = code < RESTORE ? take_number(&at) : 0;
        if (operand == RBP) rule->rbp_saved = words;
        if (operand == RETURN_ADDRESS && words != 1) return false;
        break;
      }
      case DEF_CFA:
      case DEF_CFA_REGISTER:
        rule->base = take_number(&at);
        if (code == DEF_CFA) rule->size = take_number(&at);
        break;
      case DEF_CFA_OFFSET:
        rule->size = take_number(&at);
        break;
      case ARGS_SIZE:
        take_number(&at);
        break;
      case REMEMBER_STATE:
        if (depth == MAX_REMEMBERED) return false;
        remembered[depth++] = *rule;
        break;
      case RESTORE_STATE:
        if (!depth) return false;
        *rule = remembered[--depth];
        break;
      default:
        return false;
    }
  }
  return true;
}

// An entry has its length, the way back to its common part, and its code's start and size.
static bool read_entry(const uint8_t *at, uintptr_t function, uintptr_t address, Rule *rule) {
  static const uint8_t usual[] = {1, 0x78, RETURN_ADDRESS};  // in bytes, and in words downwards
  uint32_t length = take_bytes(&at, 4);
  const uint8_t *end = at + length, *common = at;
  common -= take_bytes(&at, 4);
  uintptr_t start = (uintptr_t)at;
  if (start + (int32_t)take_bytes(&at, 4) != function) return false;
  at += 4;
  length = take_bytes(&common, 4);
  const uint8_t *common_end = common + length;
  const char *extras = (const char *)common + 5;
  common += 5 + strlen(extras) + 1;
  if (*extras != 'z' || memcmp(common, usual, sizeof usual) != 0) return false;
  common += sizeof usual;
  uint64_t common_extras = take_number(&common), own_extras = take_number(&at);
  return follow(common + common_extras, common_end, 0, rule) &&
         follow(at + own_extras, end, address - function, rule);
}

static Rule rule_at(uintptr_t address, const void *last) {
  Rule rule;
  uintptr_t packed = map_get(&rules, address);
  _Static_assert(sizeof rule == sizeof packed, "a rule is kept as one word");
  memcpy(&rule, &packed, sizeof rule);
  if (rule.is_known) return rule;
  Bases bases = {0};
  const uint8_t *entry = _Unwind_Find_FDE(as_pointer(address), &bases);
  if (!entry || !read_entry(entry, (uintptr_t)bases.function, address, &rule)) rule.base = 0;
  rule.is_last = entry && bases.function == last;
  rule.is_known = true;
  memcpy(&packed, &rule, sizeof rule);
  if (rules.count < MAX_RULES) map_put(&rules, address, packed);
  return rule;
}

void frames_of_sleeper(uintptr_t address, uintptr_t stack_pointer, const void *last,
                       NativeStack *out) {
  Remote pages, *stack = remote_start(&pages);
  uintptr_t rbp = 0;
  for (out->count = 0; address > PAGE && out->count < MAX_NATIVE_FRAMES;) {
    Rule rule = rule_at(address - 1, last);
    if (rule.is_last) return;
    out->addresses[out->count++] = address;
    uintptr_t base = rule.base == RSP ? stack_pointer : rule.base == RBP ? rbp : 0;
    if (!base || base + rule.size <= stack_pointer) return;
    stack_pointer = base + rule.size;
    if (rule.rbp_saved) rbp = read_word(stack, stack_pointer - rule.rbp_saved * sizeof rbp);
    address = read_word(stack, stack_pointer - sizeof address);
  }
}

void frame_rules_forked(void) {
  rules = (Map){0};
}
