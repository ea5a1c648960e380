// One forward pass over the instructions keeps, for each register, the parameters that were added
// into it. Thread and block indices count as zero, so a stride that multiplies them drops out and
// an offset stays. Paths merge at the targets of forward branches; a loop is seen in its first
// round. An instruction that is not in the table only hides what went into its result.
#include "run/symbols/kernel/sass.h"

#include <string.h>

#include "run/symbols/kernel/opcodes.h"

enum {
  UNIFORM = 256,  // uniform registers follow the plain ones
  REGISTERS = 2 * UNIFORM,
  ALWAYS = 7,
  NEGATED = 8,
  SPILL_WORDS = 1024,
  MAX_PENDING = 2048,   // branch targets ahead, each a copy of the registers
  BANK_ADDRESS = 0xc0,  // the word of bank 0 that holds the bank's own address
  CODE_LDGSTS = 0x1ae,
  CODE_LDCU = 0x1ac,
};

typedef struct {
  SourceSet sources;
  uint32_t constant;
  bool by_thread, by_data;
  bool unknown;  // not zero, though neither parameter nor data: a block's size, say
} Value;

// Under the guard of its last write, a register holds only what that write put there.
typedef struct {
  Value value, guarded;
  uint8_t guard;
} Register;

typedef struct {
  Register registers[REGISTERS];
} State;

typedef struct {
  const SassCode *code;
  const bool *wanted;
  SassTrace *trace;
  State state, at_switch;
  bool reachable, saw_switch;
  GHashTable *pending;  // address -> State
  Value spills[SPILL_WORDS];
  Instruction bits;  // the instruction in hand
} Tracer;

static const Value zero, data = {.by_data = true};

static uint32_t field(const Tracer *t, int first, int width) {
  return instruction_field(t->bits, first, width);
}

static int32_t signed_field(const Tracer *t, int first, int width) {
  return (int32_t)(field(t, first, width) << (32 - width)) >> (32 - width);
}

static bool is_zero(Value v) {
  return !v.sources && !v.constant && !v.by_data && !v.unknown;
}

static Value sum(Value a, Value b) {
  return (Value){a.sources | b.sources, a.constant + b.constant, a.by_thread || b.by_thread,
                 a.by_data || b.by_data, a.unknown || b.unknown};
}

static Value either(Value a, Value b) {
  Value both = sum(a, b);
  both.constant = MIN(a.constant, b.constant);
  both.by_thread |= a.constant != b.constant;
  return both;
}

static Value product(Value a, Value b) {
  if (is_zero(a) || is_zero(b)) return (Value){.by_thread = a.by_thread || b.by_thread};
  Value both = sum(a, b);
  both.constant = a.constant * b.constant;
  return both;
}

static Value without_constant(Value v) {
  v.constant = 0;
  return v;
}

static bool is_zero_register(const Tracer *t, uint32_t index) {
  return index >= REGISTERS || index % UNIFORM == 255 ||
         (index == UNIFORM + 63 && t->code->arch < 100);
}

// The value of one word of a register pair, or longer run, that starts at `index`.
static Value get(const Tracer *t, uint32_t index, uint32_t word) {
  if (is_zero_register(t, index) || is_zero_register(t, index + word)) return zero;
  const Register *r = &t->state.registers[index + word];
  return r->guard == field(t, 12, 4) ? r->guarded : r->value;
}

static void set(Tracer *t, uint32_t index, uint32_t word, Value value) {
  if (is_zero_register(t, index) || is_zero_register(t, index + word)) return;
  Register *r = &t->state.registers[index + word];
  uint8_t guard = field(t, 12, 4);
  if (guard == ALWAYS)
    r->value = value;
  else
    r->value = either(r->guard == (guard ^ NEGATED) ? r->guarded : r->value, value);
  r->guarded = value;
  r->guard = guard;
}

static Value constant_word(Tracer *t, uint32_t bank, uint32_t address, bool indexed) {
  if (bank != 0) return data;
  uint32_t base = t->code->parameter_base;
  // Addresses within the parameters count from their start, as does the other word that holds one.
  if (address < base)
    return (Value){.constant = address == BANK_ADDRESS ? -base : 0, .unknown = true};
  Source source = {address - base, indexed};
  if (source.offset / 4 >= SASS_WORDS || !(indexed || t->wanted[source.offset / 4]))
    return (Value){.sources = UNLISTED_SOURCE};
  SassTrace *trace = t->trace;
  int i = 0;
  while (i < trace->source_count &&
         (trace->sources[i].offset != source.offset || trace->sources[i].indexed != indexed))
    i++;
  if (i == SASS_MAX_SOURCES) return data;
  trace->sources[i] = source;
  trace->source_count = MAX(trace->source_count, i + 1);
  return (Value){.sources = (SourceSet)1 << i};
}

typedef struct {
  Value a, b, c;
} Operands;

// The form says what bits 32-63 hold, and whether that is b or c; the other is in bits 64-71.
static Operands operands(Tracer *t, uint32_t word) {
  uint32_t file = is_uniform(field(t, 0, 9)) ? UNIFORM : 0, form = field(t, 9, 3);
  Value wide, narrow = get(t, file + field(t, 64, 8), word);
  if (form == 2 || form == 4)
    wide = word ? zero : (Value){.constant = field(t, 32, 32)};
  else if (form == 3 || form == 5)
    wide = constant_word(t, field(t, 54, 5), field(t, 38, 16) + 4 * word, false);
  else
    wide = get(t, (form >= 6 ? UNIFORM : file) + field(t, 32, 8), word);
  bool swapped = form == 2 || form == 3 || form == 7;
  return (Operands){get(t, file + field(t, 24, 8), word), swapped ? narrow : wide,
                    swapped ? wide : narrow};
}

static Value compute(Tracer *t, Operation operation) {
  Operands x = operands(t, 0);
  switch (operation) {
    case DO_OTHER:
      return (Value){.by_thread = true, .by_data = x.a.by_data || x.b.by_data, .unknown = true};
    case DO_MOVE:
      return x.b;
    case DO_MOVE_FIRST:
      return x.a;
    case DO_EITHER:
      return either(x.a, x.b);
    case DO_ADD:
      return sum(x.a, x.b);
    case DO_ADD3:
      return sum(sum(x.a, x.b), x.c);
    case DO_SCALED_ADD:
      if (field(t, 80, 1)) return sum((Value){.by_thread = x.a.by_thread}, x.b);  // the carry half
      return sum(product(x.a, (Value){.constant = 1U << field(t, 75, 5)}), x.b);
    case DO_HALF_MULTIPLY:
      return field(t, 24, 8) == 255 ? x.c : data;
    case DO_SHIFT:
      return without_constant(sum(x.a, x.c));
    case DO_LOGIC:
      return without_constant(sum(sum(x.a, x.b), x.c));
    default:
      return sum(product(x.a, x.b), x.c);
  }
}

static void compute_wide(Tracer *t, uint32_t result, bool adds) {
  Operands high = operands(t, 1);
  set(t, result, 0, compute(t, adds ? DO_ADD3 : DO_MULTIPLY));
  set(t, result, 1, adds ? sum(sum(high.a, high.b), high.c) : high.c);
}

static uint32_t access_bytes(const Tracer *t) {
  static const uint8_t sizes[8] = {1, 1, 2, 2, 4, 8, 16, 16};
  return sizes[field(t, 73, 3)];
}

static uint32_t access_words(const Tracer *t) {
  return (access_bytes(t) + 3) / 4;
}

static void load_constant(Tracer *t, uint32_t result) {
  uint32_t code = field(t, 0, 9), index_register = field(t, 24, 8);
  if (result >= UNIFORM) index_register = code == 0x0b9 ? 255 : UNIFORM + index_register;
  Value index = get(t, index_register, 0);
  bool indexed = index.by_thread || !is_zero(without_constant(index));
  uint32_t address = (code == CODE_LDCU ? field(t, 37, 17) : field(t, 38, 16)) + index.constant;
  for (uint32_t word = 0; word < access_words(t); word++)
    set(t, result, word, constant_word(t, field(t, 54, 5), address + 4 * word, indexed));
}

static void move_spill(Tracer *t, bool store) {
  uint32_t first = field(t, 24, 8) == 1 ? field(t, 40, 24) / 4 : SPILL_WORDS;  // R1 is the stack
  for (uint32_t word = 0; word < access_words(t); word++) {
    bool known = first + word < SPILL_WORDS;
    if (!store)
      set(t, field(t, 16, 8), word, known ? t->spills[first + word] : data);
    else if (known)
      t->spills[first + word] = get(t, field(t, 32, 8), word);
  }
}

static void wipe_loaded(Tracer *t) {
  for (uint32_t word = 0; word < access_words(t); word++) set(t, field(t, 16, 8), word, data);
}

static void add_use(Tracer *t, UseKind kind, Value low, Value high, uint32_t size) {
  SassUse use = {high.sources, low.sources,   kind,        (int32_t)low.constant,
                 size,         low.by_thread, low.by_data, false};
  g_array_append_val(t->trace->uses, use);
}

static void access_global(Tracer *t, UseKind kind) {
  uint32_t code = field(t, 0, 9), base = field(t, 24, 8);
  Value low = get(t, base, 0), high = get(t, base, 1);
  // Turing can add a uniform pair to a 32-bit register; later chips name a descriptor there.
  bool loads = kind == USE_READ;
  if (field(t, 91, 1) && (t->code->arch < 80 || base == 255)) {
    uint32_t pair = UNIFORM + field(t, loads ? 32 : 64, 6);
    low = sum(low, get(t, pair, 0));
    high = sum(field(t, 90, 1) ? high : zero, get(t, pair, 1));
  }
  if (code != CODE_LDGSTS) low.constant += (uint32_t)signed_field(t, 40, 24);
  add_use(t, kind, low, high, kind == USE_ATOMIC ? 4 : access_bytes(t));
  if (loads && code != CODE_LDGSTS) wipe_loaded(t);
  if (kind == USE_ATOMIC && field(t, 16, 8)) set(t, field(t, 16, 8), 0, data);
}

static void access_tensor_map(Tracer *t, UseKind kind) {
  Value map = get(t, UNIFORM + field(t, 24, 8), 0);
  SassUse use = {.kind = kind, .constant = (int32_t)map.constant, .by_thread = true};
  use.tensor_map = !map.sources && !map.by_data;
  g_array_append_val(t->trace->uses, use);
}

static void copy_in_bulk(Tracer *t) {
  bool stores = field(t, 74, 1);
  uint32_t pair = UNIFORM + field(t, stores ? 32 : 24, 8);
  Value low = get(t, pair, 0);
  low.by_thread = true;
  add_use(t, stores ? USE_WRITE : USE_READ, low, get(t, pair, 1), 1);
}

// Arguments and results travel in the registers from R4 on.
static void call_far(Tracer *t) {
  for (uint32_t pair = 4; pair < 12; pair += 2) {
    if (get(t, pair, 1).sources) add_use(t, USE_PASSED, data, get(t, pair, 1), 1);
    set(t, pair, 0, (Value){.by_thread = true, .by_data = true});
    set(t, pair, 1, data);
  }
}

static void merge(State *into, const State *from) {
  for (int i = 0; i < REGISTERS; i++) {
    Register *r = &into->registers[i];
    const Register *other = &from->registers[i];
    r->value = either(r->value, other->value);
    r->guarded = r->guard == other->guard ? either(r->guarded, other->guarded) : r->value;
  }
}

static void branch(Tracer *t, size_t next) {
  if (field(t, 81, 1)) return;  // backwards
  size_t distance = t->code->arch >= 90 ? ((size_t)field(t, 34, 22) << 8 | field(t, 16, 8)) * 4
                                        : (size_t)field(t, 34, 30) * 4;
  gpointer target = GSIZE_TO_POINTER(next + distance);
  State *waiting = g_hash_table_lookup(t->pending, target);
  if (waiting)
    merge(waiting, &t->state);
  else if (g_hash_table_size(t->pending) < MAX_PENDING)
    g_hash_table_insert(t->pending, target, g_memdup2(&t->state, sizeof t->state));
}

static void follow_control(Tracer *t, Operation operation, size_t next) {
  if (operation == DO_BRANCH || operation == DO_CALL) branch(t, next);
  if (operation == DO_SWITCH) {
    t->at_switch = t->state;
    t->saw_switch = true;
  }
  bool plain = operation != DO_BRANCH || (field(t, 9, 3) == 4 && field(t, 32, 2) == 0);
  bool always = field(t, 12, 4) == ALWAYS && field(t, 87, 4) == ALWAYS && plain;
  if (always && operation != DO_CALL) t->reachable = false;
}

static void arrive(Tracer *t, size_t address) {
  State *waiting = g_hash_table_lookup(t->pending, GSIZE_TO_POINTER(address));
  if (waiting && t->reachable)
    merge(&t->state, waiting);
  else if (waiting)
    t->state = *waiting;
  else if (!t->reachable && t->saw_switch)
    t->state = t->at_switch;
  if (waiting) g_hash_table_remove(t->pending, GSIZE_TO_POINTER(address));
  t->reachable = true;
}

static void step(Tracer *t, size_t next) {
  uint32_t code = field(t, 0, 9);
  Opcode opcode = opcode_of(t->bits);
  bool to_uniform =
      is_uniform(code) || code == 0x0ca || code == 0x1c2 || code == 0x1c3 || code == CODE_LDCU;
  uint32_t result = (to_uniform ? UNIFORM : 0) + field(t, 16, 8);
  switch (opcode.operation) {
    case DO_NOTHING:
    case DO_FENCE:
      break;
    case DO_OTHER:  // those without a result leave the field zero
      if (result % UNIFORM) set(t, result, 0, compute(t, DO_OTHER));
      break;
    case DO_MULTIPLY_WIDE:
    case DO_ADD3_WIDE:
      compute_wide(t, result, opcode.operation == DO_ADD3_WIDE);
      break;
    case DO_INDEX:
      set(t, result, 0, (Value){.by_thread = true});
      break;
    case DO_ZERO:
      for (uint32_t word = 0; word <= field(t, 80, 1); word++) set(t, result, word, zero);
      break;
    case DO_CONSTANT:
      load_constant(t, result);
      break;
    case DO_SHARED_LOAD:
      wipe_loaded(t);
      break;
    case DO_SPILL:
    case DO_UNSPILL:
      move_spill(t, opcode.operation == DO_SPILL);
      break;
    case DO_GLOBAL:
      access_global(t, opcode.use);
      break;
    case DO_TENSOR_MAP:
      access_tensor_map(t, opcode.use);
      break;
    case DO_FAR_CALL:
      call_far(t);
      break;
    case DO_BULK_COPY:
      copy_in_bulk(t);
      break;
    case DO_BRANCH:
    case DO_CALL:
    case DO_SWITCH:
    case DO_STOP:
      follow_control(t, opcode.operation, next);
      break;
    default:
      set(t, result, 0, compute(t, opcode.operation));
  }
}

SassTrace *sass_trace(const SassCode *code, const bool wanted[SASS_WORDS]) {
  g_autofree Tracer *t = g_new0(Tracer, 1);
  g_autoptr(GHashTable) pending = g_hash_table_new_full(NULL, NULL, NULL, g_free);
  t->code = code;
  t->wanted = wanted;
  t->pending = pending;
  t->reachable = true;
  t->trace = g_new0(SassTrace, 1);
  t->trace->sources[t->trace->source_count++].offset = UINT16_MAX;
  t->trace->parameter_size = code->parameter_size;
  t->trace->uses = g_array_new(FALSE, FALSE, sizeof(SassUse));
  for (size_t at = 0; at + sizeof t->bits <= code->size; at += sizeof t->bits) {
    arrive(t, at);
    memcpy(&t->bits, code->text + at, sizeof t->bits);
    if (field(t, 12, 4) != (ALWAYS | NEGATED)) step(t, at + sizeof t->bits);
  }
  return t->trace;
}

void sass_trace_free(SassTrace *trace) {
  if (!trace) return;
  g_array_unref(trace->uses);
  g_free(trace);
}
