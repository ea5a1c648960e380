// The latest uploads, downloads and queued writes to host memory are kept in rings. An upload whose
// source the stream itself may change is excused: its hash says nothing about the host.
#include "run/rules/race/staging.h"

#include "log/effects.h"
#include "run/symbols/known_code.h"

enum { RING = 32, SOURCE_BITS = 10 };

typedef struct {
  Access access;  // of the host's side; unused if it has no bytes
  uint64_t ticket, sample;
  uint32_t stall;
  uint32_t allocated_at;  // the site that pinned an upload's source, or 0
  bool excused, pinned;
} Transfer;

typedef struct {
  Transfer items[RING];
  uint32_t count;
} Ring;

struct Staging {
  const Process *process;
  const Order *order;
  Hazards *hazards;
  FlagWaits *flag_waits;
  Ring uploads, pageable_downloads, device_writes, results;
  Transfer sources[1 << SOURCE_BITS];  // older uploads too, by a hash of their address
  GHashTable *awaited_sites;           // of pageable downloads that a wait has followed
  bool starts_late;
};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define EACH(item, ring) \
  for (Transfer *item = (ring).items; item < (ring).items + MIN((ring).count, RING); item++)

// NOLINTEND(bugprone-macro-parentheses)

Staging *staging_new(const Process *process, const Order *order, Hazards *hazards,
                     FlagWaits *flag_waits) {
  Staging *staging = g_new0(Staging, 1);
  staging->process = process;
  staging->order = order;
  staging->hazards = hazards;
  staging->flag_waits = flag_waits;
  staging->awaited_sites = g_hash_table_new(NULL, NULL);
  return staging;
}

void staging_free(Staging *staging) {
  g_hash_table_unref(staging->awaited_sites);
  g_free(staging);
}

void staging_start_late(Staging *staging) {
  staging->starts_late = true;
}

static void push(Ring *ring, Transfer transfer) {
  ring->items[ring->count++ % RING] = transfer;
}

static bool meets(const Transfer *transfer, uint64_t address, uint64_t bytes) {
  uint64_t start = transfer->access.touch.address;
  return transfer->access.bytes && address < start + transfer->access.bytes &&
         start < address + bytes;
}

static bool host_knows(const Staging *staging, const Transfer *transfer, View view) {
  return clock_covers(order_host(staging->order), transfer->access.epoch, view);
}

static Hazard hazard_of(const Transfer *transfer, HazardKind kind, Severity severity) {
  return (Hazard){
      .kind = kind, .severity = severity, .earlier = transfer->access, .later = transfer->access};
}

void staging_rewritten(Staging *staging, uint64_t ticket) {
  EACH(upload, staging->uploads) {
    if (upload->ticket != ticket || upload->excused || host_knows(staging, upload, VIEW_PROMISED))
      continue;
    Hazard hazard = hazard_of(upload, HAZARD_SOURCE_REWRITTEN, SEVERITY_WARNING);
    if (!host_knows(staging, upload, VIEW_SIGNALLED)) {
      hazard.severity = SEVERITY_ERROR;
      hazard.doubt = flag_waits_between(staging->flag_waits, &upload->access, &(Access){0},
                                        order_host(staging->order));
    }
    hazards_add(staging->hazards, hazard);
  }
}

void staging_device_writes(Staging *staging, uint64_t address, uint64_t bytes, Epoch epoch) {
  EACH(upload, staging->uploads) upload->excused |= meets(upload, address, bytes);
  push(&staging->device_writes,
       (Transfer){.access = {{.address = address}, bytes, .epoch = epoch}});
}

void staging_host_function(Staging *staging, const Event *event, const Position *position) {
  // Without its ticket it counts as done once queued, so only later work proves that it ran.
  bool is_untracked =
      event->op == OP_HOST_FUNCTION && !event_attachment(event, LOG_HOST_QUEUED, NULL);
  staging_device_writes(staging, 0, UINT64_MAX,
                        (Epoch){position->epoch.lane, position->epoch.tick + is_untracked});
  EACH(download, staging->pageable_downloads) {
    if (clock_covers(position->before, download->access.epoch, VIEW_PROMISED))
      download->access.bytes = 0;
  }
}

void staging_result(Staging *staging, const Access *access) {
  push(&staging->results, (Transfer){.access = *access});
}

void staging_waited(Staging *staging, uint32_t stall, View view) {
  EACH(download, staging->pageable_downloads) {
    if (!download->access.bytes || !host_knows(staging, download, VIEW_PROMISED)) continue;
    g_hash_table_add(staging->awaited_sites, GUINT_TO_POINTER(download->access.origin.site));
    download->access.bytes = 0;
  }
  bool any_left = false;
  EACH(result, staging->results) {
    if (result->access.bytes && host_knows(staging, result, view)) {
      hazards_add_guarded(staging->hazards, stall,
                          hazard_of(result, HAZARD_HOST_TOO_EARLY, SEVERITY_WARNING));
      result->access.bytes = 0;
    }
    any_left |= result->access.bytes != 0;
  }
  if (!any_left) staging->results.count = 0;
}

// The host has put other bytes where an earlier upload took them from. Hashes of different ranges
// don't show that for sure, which is enough to keep a wait, but not for a race.
static void note_refill(Staging *staging, const Transfer *earlier, const Transfer *later,
                        bool is_sure) {
  if (earlier->sample == later->sample || earlier->excused) return;
  Hazard hazard = hazard_of(earlier, HAZARD_PAGEABLE_SOURCE, SEVERITY_WARNING);
  uint32_t site = earlier->access.origin.site;
  if (host_knows(staging, earlier, VIEW_UNSTALLED)) return;
  // A loader pins each batch anew, from a cache that holds a block back while a copy reads it.
  if (later->allocated_at &&
      site_python_traits(staging->process, later->allocated_at) & CODE_MAKES_BATCH)
    return;
  // In Python the same address is often a new array each time, which is safe to pin.
  bool maybe_new = process_site(staging->process, site)->record->python_count && !earlier->pinned;
  if (host_knows(staging, earlier, VIEW_PROMISED)) {
    Reliance wait = order_reliance(staging->order, earlier->access.epoch, VIEW_PROMISED);
    if (!maybe_new) hazards_add_guarded(staging->hazards, wait.stall, hazard);
  } else if (maybe_new) {
    hazards_add_guarded(staging->hazards, later->stall, hazard);
  } else if (is_sure && !earlier->ticket && earlier->access.touch.certain &&
             site == later->access.origin.site) {
    hazards_add(staging->hazards, hazard);
  }
}

static void note_upload(Staging *staging, Transfer upload) {
  uint64_t address = upload.access.touch.address, bytes = upload.access.bytes;
  EACH(write, staging->device_writes) {
    upload.excused |= meets(write, address, bytes) && !host_knows(staging, write, VIEW_PRACTICE);
  }
  const Transfer *same = NULL, *other = NULL;
  for (uint32_t back = 1; !same && back <= MIN(staging->uploads.count, RING); back++) {
    const Transfer *last = &staging->uploads.items[(staging->uploads.count - back) % RING];
    if (!meets(last, address, bytes)) continue;
    if (last->access.touch.address == address && last->access.bytes == bytes) same = last;
    if (!other && !host_knows(staging, last, VIEW_UNSTALLED) &&
        host_knows(staging, last, VIEW_PROMISED))
      other = last;
  }
  Transfer *source = &staging->sources[hash_mix(1, address) >> (64 - SOURCE_BITS)];
  if (!other && meets(source, address, bytes)) other = source;
  if (same || (other && other->pinned)) note_refill(staging, same ?: other, &upload, same);
  *source = upload;
  push(&staging->uploads, upload);
}

static void settle_download(Staging *staging, Transfer *download) {
  if (download->access.bytes && !host_knows(staging, download, VIEW_PROMISED))
    hazards_add(staging->hazards, hazard_of(download, HAZARD_PAGEABLE_DOWNLOAD, SEVERITY_WARNING));
  download->access.bytes = 0;
}

// It has called the driver itself, or through one other module.
bool is_own_touch(const Process *process, const Access *work, uint32_t module) {
  const Site *site = process_site(process, work->origin.site);
  const LogNativeFrame *frame = site->native, *end = frame + site->record->native_count;
  while (frame < end && frame->module != module && frame->module == site->native->module) frame++;
  return frame < end && frame->module == module &&
         owner_of(module_traits(process, module)) == OWNER_RUNTIME;
}

void staging_touched(Staging *staging, uint64_t address, uint32_t module) {
  EACH(download, staging->pageable_downloads) {
    if (meets(download, address, 1) && !is_own_touch(staging->process, &download->access, module))
      settle_download(staging, download);
  }
}

static const LogContent *upload_content(const Event *copy) {
  for (const LogHead *record = NULL; (record = event_attachment(copy, LOG_CONTENT, record));) {
    const LogContent *content = log_payload(record);
    if (record->value == sizeof *content && !content->is_download) return content;
  }
  return NULL;
}

// Work from before the start may write any host memory, until the host has seen later work end.
static bool follows_unseen_work(const Staging *staging, const Position *position) {
  uint32_t lanes = MAX(position->before->lanes, position->epoch.lane + 1);
  for (uint32_t lane = 0; staging->starts_late && lane < lanes; lane++)
    if (!clock_covers(order_host(staging->order), (Epoch){lane, 1}, VIEW_PRACTICE)) return true;
  return false;
}

void staging_copy(Staging *staging, const Event *copy, const Allocation *source,
                  const Position *position, uint32_t stall) {
  Epoch epoch = position->epoch;
  bool download = is_host_memory(copy->dst_kind), async = copy->flags & CALL_ASYNC;
  if (!download && !is_host_memory(copy->src_kind)) return;
  uint64_t address = download ? copy->dst : copy->src;
  if (download) staging_device_writes(staging, address, copy->bytes, epoch);
  if (download && stall) hazards_note_readback(staging->hazards, copy->site, stall);
  if (copy->flags & CALL_STRIDED) return;
  EACH(earlier, staging->pageable_downloads) {
    if (meets(earlier, address, copy->bytes)) settle_download(staging, earlier);
  }
  Touch touch = {.address = address, .kind = download ? TOUCH_WRITE : TOUCH_READ, .certain = async};
  Transfer transfer = {
      .access = {touch, copy->bytes, .epoch = epoch,
                 .origin = {.site = copy->site, .stream = copy->stream, .op = OP_COPY}},
      .stall = stall,
      .pinned = copy->src_kind == MEMORY_PINNED,
      .allocated_at = source ? source->site : 0,
      .excused = position->gated || follows_unseen_work(staging, position)};
  if (!download && copy->flags & CALL_SOURCE_READ) return;
  if (event_effect(copy) == EFFECT_QUEUED_DOWNLOAD) staging_result(staging, &transfer.access);
  const LogContent *content = download ? NULL : upload_content(copy);
  if (transfer_blocking(copy) == BLOCKS_IN_PRACTICE) push(&staging->pageable_downloads, transfer);
  if (!content) return;
  transfer.ticket = content->ticket;
  transfer.sample = content->sample;
  note_upload(staging, transfer);
}

// A line whose downloads are otherwise waited for was only cut short by the program's end.
void staging_finish(Staging *staging) {
  if (staging->process->state != LOG_RECORDING) return;
  EACH(download, staging->pageable_downloads) {
    gpointer site = GUINT_TO_POINTER(download->access.origin.site);
    if (!g_hash_table_contains(staging->awaited_sites, site)) settle_download(staging, download);
  }
}
