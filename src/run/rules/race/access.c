// Two ranges that interleave, such as the columns of a matrix, don't race. So ranges meet only
// where a byte is found that both touch: each in turn is asked for its highest access at or below
// the other's.
#include "run/rules/race/access.h"

enum { MAX_KERNEL_ROUNDS = 6, MAX_ROWS = 4096, MAX_PROOFS = 1 << 18 };

GArray *collective_ranges(const Event *launch) {
  GArray *ranges = NULL;
  for (const LogHead *record = NULL; (record = event_attachment(launch, LOG_COLLECTIVE, record));) {
    const LogRange *range = log_payload(record);
    if (record->value != sizeof *range || !range->bytes) continue;
    if (!ranges) ranges = g_array_new(FALSE, FALSE, sizeof(Access));
    Access access = {exact_touch(range->address, range->writes ? TOUCH_WRITE : TOUCH_READ),
                     .bytes = range->bytes};
    g_array_append_val(ranges, access);
  }
  return ranges;
}

uint64_t access_pattern(const Access *access) {
  if (access->extent) return access->extent->pattern;
  const Touch *touch = &access->touch;
  uint64_t hash =
      hash_mix(hash_mix(1, access->bytes), (uint64_t)access->width << 32 | access->pitch);
  hash = hash_mix(hash, (uint64_t)touch->first << 32 | (uint32_t)touch->end);
  return hash_mix(hash, (uint64_t)touch->shift << 1 | touch->certain);
}

// A pointer without a range stands for the few bytes that every thread uses, or for its first.
static Found floor_of(const Access *access, uint64_t address) {
  if (access->extent) return footprint_floor(access->footprint, access->extent, address);
  Found found = {access->touch.address + access->touch.first, access_end(access),
                 access->touch.certain};
  if (address < found.start) return (Found){0};
  if (!access->pitch) return found;
  found.start += (MIN(address, found.end - 1) - found.start) / access->pitch * access->pitch;
  found.end = found.start + access->width;
  return found;
}

static Overlap search_downwards(const Access *a, const Access *b, uint64_t from, int rounds) {
  while (rounds--) {
    Found first = floor_of(a, from);
    Found second = first.end ? floor_of(b, MIN(from, first.end - 1)) : first;
    if (!second.end) break;
    if (second.end > first.start) return first.certain && second.certain ? MEET : MAY_MEET;
    from = second.end - 1;
  }
  return APART;
}

static Overlap search(const Access *a, const Access *b) {
  uint64_t low = MAX(a->touch.address + a->touch.first, b->touch.address + b->touch.first);
  uint64_t end = MIN(access_end(a), access_end(b));
  if (low >= end) return APART;
  Overlap at_start = search_downwards(a, b, low, 1);
  if (at_start == MEET || end - low == 1) return at_start;
  Overlap further =
      search_downwards(a, b, end - 1, a->extent || b->extent ? MAX_KERNEL_ROUNDS : MAX_ROWS);
  return MAX(at_start, further);
}

static Overlap pointers_overlap(const Touch *a, const Touch *b) {
  if (a->address != b->address || a->shift != b->shift) return APART;
  if (a->end && b->end && (a->first >= b->end || b->first >= a->end)) return APART;
  bool sure = (a->end && b->end) || (!a->first && !b->first);
  return sure && a->certain && b->certain ? MEET : MAY_MEET;
}

// Whatever is added to a pointer, it stays within its allocation.
static bool is_shifted_out(const Access *pointer, const Access *range) {
  return !pointer->bytes && pointer->touch.shift && range->origin.op != OP_ALLOC &&
         range->origin.op != OP_FREE;
}

static uint64_t hash_of_pointers(const Access *access) {
  Arguments arguments = access->footprint ? footprint_arguments(access->footprint) : (Arguments){0};
  uint64_t hash = 1;
  for (uint32_t i = 0; i < arguments.count; i++)
    if (arguments.words[i].is_pointer) hash = hash_mix(hash, arguments.words[i].value);
  return hash;
}

Overlap accesses_overlap(const Access *a, const Access *b, GHashTable *proofs) {
  if (!a->bytes && !b->bytes) return pointers_overlap(&a->touch, &b->touch);
  if (is_shifted_out(a, b) || is_shifted_out(b, a)) return APART;
  if (!a->extent && !b->extent) return search(a, b);
  // A kernel may take a length from two pointers, so a proof holds only for the very same ones.
  uint64_t shapes = hash_mix(hash_mix(hash_mix(1, access_pattern(a)), access_pattern(b)),
                             a->touch.address - b->touch.address);
  uint64_t places = hash_mix(hash_mix(shapes, hash_of_pointers(a)), hash_of_pointers(b));
  if (g_hash_table_contains(proofs, GSIZE_TO_POINTER(shapes))) return APART;
  Overlap found = GPOINTER_TO_INT(g_hash_table_lookup(proofs, GSIZE_TO_POINTER(places)));
  if (found != APART) return found;
  if (g_hash_table_size(proofs) == MAX_PROOFS) g_hash_table_remove_all(proofs);
  found = search(a, b);
  g_hash_table_insert(proofs, GSIZE_TO_POINTER(found == APART ? shapes : places),
                      GINT_TO_POINTER(found));
  return found;
}
