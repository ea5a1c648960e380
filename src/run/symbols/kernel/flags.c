#include "run/symbols/kernel/flags.h"

#include <string.h>

#include "run/symbols/kernel/opcodes.h"

enum {
  LONGEST_SPIN = 48,
  SCOPE_SYSTEM = 3,
  NO_REGISTER = 255,
  CODE_RED = 0x18e,
  CODE_REDG = 0x1a6
};

static Instruction instruction_at(const SassCode *code, size_t index) {
  Instruction bits;
  memcpy(&bits, code->text + index * sizeof bits, sizeof bits);
  return bits;
}

// An access that is coherent across the GPU, or with the host as well.
static bool is_coherent(const SassCode *code, Instruction bits, bool with_host) {
  uint32_t order = instruction_field(bits, 77, 4);
  return order == (code->arch < 80 ? 0xb : 0xa) ||
         (!with_host && order == (code->arch < 80 ? 0xa : 0x7));
}

// A volatile or acquiring load, or an atomic whose result is kept.
static bool sees_other_kernels(const SassCode *code, Instruction bits) {
  Opcode opcode = opcode_of(bits);
  if (opcode.operation != DO_GLOBAL || opcode.use == USE_WRITE) return false;
  uint32_t result = instruction_field(bits, 16, 8);
  uint32_t operation = instruction_field(bits, 0, 9);
  bool is_reduction = operation == CODE_RED || operation == CODE_REDG;  // which has no result
  if (opcode.use == USE_ATOMIC) return !is_reduction && result != NO_REGISTER;
  return is_coherent(code, bits, false);
}

// Moves and loads of constants give a register the same value in each turn.
static bool changes(Instruction bits, uint32_t address) {
  Operation operation = opcode_of(bits).operation;
  bool only_moves = operation == DO_MOVE || operation == DO_CONSTANT || operation == DO_GLOBAL ||
                    (operation == DO_MULTIPLY && instruction_field(bits, 24, 8) == NO_REGISTER);
  return instruction_field(bits, 16, 8) == address && !only_moves && operation != DO_BRANCH &&
         operation != DO_NOTHING && !is_uniform(instruction_field(bits, 0, 9));
}

static bool spins(const SassCode *code, size_t first, size_t end) {
  for (size_t load = first; load < end; load++) {
    if (!sees_other_kernels(code, instruction_at(code, load))) continue;
    uint32_t address = instruction_field(instruction_at(code, load), 24, 8);
    size_t at = first;
    while (at < end && (address == NO_REGISTER || !changes(instruction_at(code, at), address)))
      at++;
    if (at == end) return true;
  }
  return false;
}

// In instructions, from the one after the branch.
static int64_t distance_of(const SassCode *code, Instruction bits) {
  int64_t words = (int32_t)(instruction_field(bits, 34, 30) << 2) / 4;
  return (code->arch >= 90 ? words * 256 + instruction_field(bits, 16, 8) : words) / 4;
}

static unsigned signals_of(const SassCode *code, Instruction bits) {
  Opcode opcode = opcode_of(bits);
  if (opcode.operation == DO_FENCE && instruction_field(bits, 76, 3) == SCOPE_SYSTEM)
    return FLAG_FOR_HOST;
  bool stores = opcode.operation == DO_GLOBAL && opcode.use >= USE_ATOMIC;
  return stores && is_coherent(code, bits, true) ? FLAG_STORED_FOR_HOST : 0;
}

unsigned sass_flag_uses_among(const SassCode *code, const bool *reached) {
  unsigned uses = 0;
  bool stores = false, loops_over_call = false;
  int64_t last_look = -1, last_load = -1, last_fence = -1, last_call = -1;
  for (int64_t at = 0; at < (int64_t)(code->size / sizeof(Instruction)); at++) {
    if (reached && !reached[at]) continue;
    Instruction bits = instruction_at(code, at);
    Opcode opcode = opcode_of(bits);
    stores |= opcode.use == USE_WRITE;
    uses |= signals_of(code, bits);
    if (sees_other_kernels(code, bits)) last_look = at;
    if (opcode.operation == DO_GLOBAL && opcode.use == USE_READ) last_load = at;
    if (opcode.operation == DO_FENCE) last_fence = at;
    if (opcode.operation == DO_CALL) last_call = at;
    if (opcode.operation == DO_FAR_CALL) uses |= FLAG_CALLS_OUT;
    int64_t back = opcode.operation == DO_BRANCH ? -distance_of(code, bits) : 0;
    int64_t start = at + 1 - back;
    if (back <= 0 || start < 0) continue;
    if (back <= LONGEST_SPIN && spins(code, start, at)) uses |= FLAG_AWAITED;
    // After a fence, a plain load sees new values too.
    if (MAX(last_look, MIN(last_load, last_fence)) >= start) uses |= FLAG_MAY_BE_AWAITED;
    loops_over_call |= last_call >= start;
  }
  if (last_look >= 0) uses |= loops_over_call ? FLAG_READ | FLAG_MAY_BE_AWAITED : FLAG_READ;
  return uses & FLAG_AWAITED && !stores ? uses | FLAG_ONLY_AWAITED : uses;
}

unsigned sass_flag_uses(const SassCode *code) {
  return sass_flag_uses_among(code, NULL);
}
