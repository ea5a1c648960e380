// The unwinder of libgcc starts only from its caller, and would fault on a stack that changes, or
// in a library that is being closed. So this takes from .eh_frame just where a frame ends and keeps
// its frame pointer, and reads that and the stack through the kernel.
#include "probe/frame_rules.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "probe/python_memory.h"

// An entry has its length, the way back to its common part, and its code's start and size.
enum { COMMON_AT = 4, CODE_AT = 8, CODE_SIZE_AT = 12, EXTRAS_AT = 16, LONGEST_ENTRY = 1 << 20 };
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

static Map rules;

// Where the function that holds the address starts, or 0; and where its entry in .eh_frame is.
static uintptr_t find_entry(uintptr_t address, uintptr_t *entry) {
  // The version, and the encodings that every linker uses: all are 32 bits long.
  static const uint8_t usual[] = {1, 0x1b, 0x03, 0x3b};
  struct dl_find_object object;
  struct {
    uint8_t form[4];
    uint32_t frames, count;
  } head;
  struct {
    int32_t function, entry;  // from the head
  } row, found = {0};
  uint32_t size = 0;
  if (_dl_find_object(as_pointer(address), &object) != 0) return 0;
  uintptr_t table = (uintptr_t)object.dlfo_eh_frame;
  if (!read_remote(table, &head, sizeof head) || memcmp(head.form, usual, sizeof usual) != 0)
    return 0;
  for (size_t low = 0, high = head.count; low < high;) {
    size_t middle = (low + high) / 2;
    if (!read_remote(table + sizeof head + middle * sizeof row, &row, sizeof row)) return 0;
    if (table + row.function > address) {
      high = middle;
    } else {
      found = row;
      low = middle + 1;
    }
  }
  uintptr_t function = table + found.function;
  *entry = table + found.entry;
  bool holds = found.entry && read_remote(*entry + CODE_SIZE_AT, &size, sizeof size) &&
               address - function < size;
  return holds ? function : 0;
}

// Two threads may ask, so a slot's `check` also shows whether its words belong together.
uintptr_t function_of(uintptr_t return_address) {
  enum { KEPT = 4096 };
  static struct { _Atomic uintptr_t function, check; } kept[KEPT];
  __typeof__(*kept) *slot = &kept[hash_mix(0, return_address) % KEPT];
  uintptr_t function = slot->function, entry;
  if ((slot->check ^ function) == return_address) return function;
  slot->function = function = find_entry(return_address - 1, &entry);
  slot->check = function ^ return_address;
  return function;
}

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

// A copy of an entry or a common part, for free(). The zeros after it end whatever is cut short.
static uint8_t *copy_entry(uintptr_t entry, const uint8_t **end) {
  enum { ZEROS = 32 };
  uint32_t length = 0;
  if (!read_remote(entry, &length, sizeof length) || length > LONGEST_ENTRY) return NULL;
  uint8_t *copy = calloc(1, sizeof length + length + ZEROS);
  if (copy && read_remote(entry, copy, sizeof length + length)) {
    *end = copy + sizeof length + length;
    return copy;
  }
  free(copy);
  return NULL;
}

static bool follow_past_extras(const uint8_t *at, const uint8_t *end, uint64_t distance,
                               Rule *rule) {
  uint64_t extras = take_number(&at);
  return at <= end && extras <= (uint64_t)(end - at) && follow(at + extras, end, distance, rule);
}

static bool read_common_part(uintptr_t address, Rule *rule) {
  enum { LETTERS_AT = 9 };
  static const uint8_t usual[] = {1, 0x78, RETURN_ADDRESS};  // in bytes, and in words downwards
  const uint8_t *end = NULL;
  uint8_t *copy = copy_entry(address, &end);
  if (!copy) return false;
  const uint8_t *at = copy + LETTERS_AT + strlen((char *)copy + LETTERS_AT) + 1;
  bool known = copy[LETTERS_AT] == 'z' && memcmp(at, usual, sizeof usual) == 0 &&
               follow_past_extras(at + sizeof usual, end, 0, rule);
  free(copy);
  return known;
}

static bool read_entry(uintptr_t entry, uintptr_t function, uintptr_t address, Rule *rule) {
  const uint8_t *end = NULL;
  uint8_t *copy = copy_entry(entry, &end);
  if (!copy) return false;
  const uint8_t *at = copy + COMMON_AT;
  uintptr_t common = entry + COMMON_AT - take_bytes(&at, 4);
  bool known = entry + CODE_AT + (int32_t)take_bytes(&at, 4) == function &&
               read_common_part(common, rule) &&
               follow_past_extras(copy + EXTRAS_AT, end, address - function, rule);
  free(copy);
  return known;
}

static Rule rule_at(uintptr_t address, const void *last) {
  Rule rule;
  uintptr_t packed = map_get(&rules, address);
  _Static_assert(sizeof rule == sizeof packed, "a rule is kept as one word");
  memcpy(&rule, &packed, sizeof rule);
  if (rule.is_known) return rule;
  uintptr_t entry = 0, function = find_entry(address, &entry);
  if (!function || !read_entry(entry, function, address, &rule)) rule.base = 0;
  rule.is_last = function && function == (uintptr_t)last;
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
