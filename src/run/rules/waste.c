// Each hot upload is compared, by its hashes, with the last one to the same place and with the
// latest downloads. Large copies mostly have only a sampled hash, which can miss a change, so a
// site is reported only if hashes of the whole have agreed, and have never contradicted the
// samples.
#include "run/rules/waste.h"

#include "log/effects.h"
#include "run/symbols/stacks.h"

enum {
  DOWNLOADS = 64,
  MAX_RESIDENT = 4096,
  MIN_REDUNDANT_BYTES = 1024,  // a constant scalar's cost is its wait, which `blocking-upload` has
  MIN_DISTINCT_BYTES = 64,     // below this, equal bytes may be chance unless they also vary
};

typedef enum { WASTE_ROUND_TRIP, WASTE_REDUNDANT, WASTE_KINDS } WasteKind;

typedef struct {
  int64_t count, bytes, confirmed, refuted;
  int64_t reported_count, reported_bytes;
  uint64_t last_sample;
  bool varies;
  uint32_t other_site;  // of the download, or of the earlier upload
} Tally;

typedef struct {
  LogContent content;  // a download has no hashes until it is known to be done
  uint32_t site;
  uint64_t last_read;  // the launch that last read an upload, or 0
  bool recycled;
} Copy;

typedef struct {
  int64_t uploads;
  Tally tallies[WASTE_KINDS];
  Copy evicted;  // its last upload, if that was used and its memory then went to another tensor
  uint64_t evicted_from;
} SiteTally;

struct Waste {
  const Process *process;
  Kernels *kernels;
  GTree *resident;  // device address, last first -> the Copy that is still there
  Copy downloads[DOWNLOADS];
  uint64_t launches;
  uint32_t download_count, settled;  // the second, at the last wait
  GHashTable *sites;                 // id -> SiteTally
};

static int last_address_first(const void *a, const void *b, void *unused) {
  (void)unused;
  return (a < b) - (a > b);
}

Waste *waste_new(const Process *process, Kernels *kernels) {
  Waste *waste = g_new0(Waste, 1);
  waste->process = process;
  waste->kernels = kernels;
  waste->resident = g_tree_new_full(last_address_first, NULL, NULL, g_free);
  waste->sites = g_hash_table_new_full(NULL, NULL, NULL, g_free);
  return waste;
}

void waste_free(Waste *waste) {
  g_tree_unref(waste->resident);
  g_hash_table_unref(waste->sites);
  g_free(waste);
}

void waste_skip(Waste *waste) {
  g_tree_remove_all(waste->resident);
  waste->download_count = waste->settled = 0;
  GHashTableIter all;
  g_hash_table_iter_init(&all, waste->sites);
  for (void *site; g_hash_table_iter_next(&all, NULL, &site);)
    ((SiteTally *)site)->evicted_from = 0;
}

// The address of an upload that is still in the range, or 0.
static uint64_t resident_in(const Waste *waste, uint64_t address, uint64_t bytes) {
  GTreeNode *node = g_tree_lower_bound(waste->resident, GSIZE_TO_POINTER(address + bytes - 1));
  if (!node) return 0;
  uint64_t start = GPOINTER_TO_SIZE(g_tree_node_key(node));
  return start + ((Copy *)g_tree_node_value(node))->content.bytes > address ? start : 0;
}

static Copy *resident_at(const Waste *waste, uint64_t address) {
  return g_tree_lookup(waste->resident, GSIZE_TO_POINTER(resident_in(waste, address, 1)));
}

// A framework's allocator hands a tensor's memory on once it has been used.
static bool may_be_recycled(const Waste *waste, const Copy *copy) {
  return copy->last_read && process_site(waste->process, copy->site)->record->python_count;
}

static void overwrite(Waste *waste, uint64_t address, uint64_t bytes) {
  for (uint64_t start; (start = resident_in(waste, address, MAX(bytes, 1)));) {
    const Copy *copy = resident_at(waste, start);
    if (may_be_recycled(waste, copy)) {
      SiteTally *site = g_hash_table_lookup(waste->sites, GUINT_TO_POINTER(copy->site));
      site->evicted = *copy;
      site->evicted_from = start;
    }
    g_tree_remove(waste->resident, GSIZE_TO_POINTER(start));
  }
}

// An upload that a kernel changes is needed again. But once a framework's tensor has been read, a
// kernel that only writes there is the next tenant of its memory, and says nothing about the
// upload.
static void note_launch(Waste *waste, const Event *launch) {
  Arguments arguments = event_arguments(launch);
  waste->launches++;
  bool relevant = false;
  for (uint32_t i = 0; i < arguments.count && !relevant; i++)
    relevant = arguments.words[i].is_pointer && resident_in(waste, arguments.words[i].value, 1);
  Touch touches[MAX_ARGUMENT_WORDS];
  unsigned count = relevant ? kernels_touches(waste->kernels, arguments, touches) : 0;
  for (unsigned i = 0; i < count; i++) {
    Copy *copy = touches[i].kind == TOUCH_READ ? resident_at(waste, touches[i].address) : NULL;
    if (copy) copy->last_read = waste->launches;
  }
  for (unsigned i = 0; i < count; i++) {
    Copy *copy = touches[i].kind != TOUCH_READ ? resident_at(waste, touches[i].address) : NULL;
    if (!copy) continue;
    copy->recycled |= touches[i].kind == TOUCH_WRITE && copy->last_read != waste->launches &&
                      may_be_recycled(waste, copy);
    if (!copy->recycled)
      g_tree_remove(waste->resident, GSIZE_TO_POINTER(resident_in(waste, touches[i].address, 1)));
  }
}

static void tally(Tally *tally, const LogContent *upload, const Copy *other) {
  uint64_t whole = other->content.whole;
  if (whole && upload->whole && whole != upload->whole) {
    tally->refuted++;
    return;
  }
  tally->varies |= tally->count && tally->last_sample != upload->sample;
  tally->last_sample = upload->sample;
  tally->confirmed += (whole && upload->whole) || !other->content.sample;
  tally->count++;
  tally->bytes += (int64_t)upload->bytes;
  tally->other_site = other->site;
}

// Either the same bytes, or the same buffer with no wait between that would let the host change it.
static Copy *download_behind(Waste *waste, const LogContent *upload) {
  for (uint32_t back = 1; back <= MIN(waste->download_count, DOWNLOADS); back++) {
    Copy *download = &waste->downloads[(waste->download_count - back) % DOWNLOADS];
    const LogContent *got = &download->content;
    if (got->bytes == upload->bytes &&
        (got->sample ? got->sample == upload->sample : got->address == upload->address))
      return download;
  }
  return NULL;
}

static bool same_content(const Copy *copy, const LogContent *upload) {
  return copy && copy->content.bytes == upload->bytes && copy->content.sample == upload->sample;
}

static void note_upload(Waste *waste, const Event *event, const LogContent *upload) {
  SiteTally *site = g_hash_table_lookup(waste->sites, GUINT_TO_POINTER(event->site));
  if (!site)
    g_hash_table_insert(waste->sites, GUINT_TO_POINTER(event->site), site = g_new0(SiteTally, 1));
  site->uploads++;
  Copy *download = download_behind(waste, upload);
  const Copy *there = g_tree_lookup(waste->resident, GSIZE_TO_POINTER(event->dst));
  if (!same_content(there, upload) && site->evicted_from == event->dst) there = &site->evicted;
  if (download) {
    tally(&site->tallies[WASTE_ROUND_TRIP], upload, download);
    download->content.bytes = 0;
  }
  Copy now = {.content = *upload, .site = event->site};
  if (same_content(there, upload)) {
    tally(&site->tallies[WASTE_REDUNDANT], upload, there);
    if (!upload->whole) now.content.whole = there->content.whole;  // for the next that has one
  }
  overwrite(waste, event->dst, upload->bytes);
  site->evicted_from = 0;
  if (upload->bytes >= MIN_REDUNDANT_BYTES && g_tree_nnodes(waste->resident) < MAX_RESIDENT)
    g_tree_insert(waste->resident, GSIZE_TO_POINTER(event->dst), g_memdup2(&now, sizeof now));
}

static void note_downloaded(Waste *waste, const LogContent *content) {
  for (uint32_t back = 1; back <= MIN(waste->download_count - waste->settled, DOWNLOADS); back++) {
    LogContent *known = &waste->downloads[(waste->download_count - back) % DOWNLOADS].content;
    if (!known->sample && known->address == content->address && known->bytes == content->bytes)
      *known = *content;
  }
}

// After a wait the host may have changed the downloads that have no hash.
static void drop_unhashed(Waste *waste) {
  for (; waste->settled < waste->download_count; waste->settled++) {
    LogContent *content = &waste->downloads[waste->settled % DOWNLOADS].content;
    if (!content->sample) content->bytes = 0;
  }
}

// Returns whether the call was an upload with a hash.
static bool note_contents(Waste *waste, const Event *event) {
  bool uploaded = false;
  for (const LogHead *record = NULL; (record = event_attachment(event, LOG_CONTENT, record));) {
    const LogContent *content = log_payload(record);
    if (record->value != sizeof *content || !content->bytes) continue;
    if (content->is_download)
      note_downloaded(waste, content);
    else
      note_upload(waste, event, content);
    uploaded |= !content->is_download;
  }
  return uploaded;
}

void waste_add_event(Waste *waste, const Event *event, bool hot) {
  if (!event_ran(event)) return;
  bool any_resident = g_tree_nnodes(waste->resident);
  if (event->op == OP_LAUNCH) {
    if (any_resident) note_launch(waste, event);
    return;
  }
  if (any_resident && (!hot || event->op == OP_GRAPH_LAUNCH)) g_tree_remove_all(waste->resident);
  if (!hot) return;
  if (event->op == OP_COPY && is_host_memory(event->dst_kind) && !is_host_memory(event->src_kind))
    waste->downloads[waste->download_count++ % DOWNLOADS] =
        (Copy){{.address = event->dst, .bytes = event->bytes}, .site = event->site};
  bool uploaded = note_contents(waste, event);
  Effect effect = call_effect(event->op, event->flags, event->dst_kind, event->src_kind);
  if (effect == EFFECT_WAIT || effect == EFFECT_DOWNLOAD || effect == EFFECT_STAGED_DOWNLOAD ||
      event->op == OP_HOST_FUNCTION)
    drop_unhashed(waste);
  if (!uploaded && (event->op == OP_COPY || event->op == OP_MEMSET || event->op == OP_FREE))
    overwrite(waste, event->dst, event->bytes);
}

static bool is_wasteful(const SiteTally *site, WasteKind kind) {
  const Tally *tally = &site->tallies[kind];
  if (tally->count < 2 || !tally->confirmed || tally->refuted) return false;
  if (tally->bytes / tally->count >= MIN_DISTINCT_BYTES) return 2 * tally->count > site->uploads;
  return tally->varies && 10 * tally->count >= 9 * site->uploads;
}

static void explain(Finding *finding, const Process *process, WasteKind kind, const Tally *tally) {
  g_autofree char *size = g_format_size(tally->bytes / tally->count);
  if (kind == WASTE_REDUNDANT) {
    finding->message = g_strdup_printf("the same %s are uploaded to the same place again", size);
    finding->hint = g_strdup("upload them once, before the loop, and keep the device's copy");
    return;
  }
  const Frame *download = site_place(process, tally->other_site);
  g_autofree char *place = frame_describe(download);
  finding->message =
      g_strdup_printf("the %s downloaded at %s are uploaded again unchanged", size, place);
  finding->hint = g_strdup("keep the data on the device, and copy it there if a copy is needed");
  finding_add_trace(finding, download->path, download->line, "downloaded here");
}

static const char *rule_of(WasteKind kind) {
  return kind == WASTE_REDUNDANT ? "redundant-copy" : "round-trip";
}

static const char *key_of(const Process *process, uint32_t site, WasteKind kind) {
  const Frame *place = site_place(process, site);
  g_autofree char *key = g_strdup_printf("%s %s:%d", rule_of(kind), place->path, place->line);
  return g_intern_string(key);
}

static Stall *stall_with(const Analysis *analysis, const char *key) {
  for (guint id = 1; id < analysis->stalls->len; id++) {
    Stall *stall = analysis->stalls->pdata[id];
    if (stall->key == key) return stall;
  }
  return NULL;
}

static uint32_t report_site(Analysis *analysis, const Process *process, uint32_t site,
                            WasteKind kind, Tally *tally) {
  Stall *stall = stall_with(analysis, key_of(process, site, kind));
  if (!stall) {
    stall =
        analysis_add_stall(analysis, finding_at(process, site, rule_of(kind), SEVERITY_WARNING));
    stall->key = key_of(process, site, kind);
    explain(stall->finding, process, kind, tally);
  }
  stall->finding->cost.measured = true;
  stall->finding->cost.count += tally->count - tally->reported_count;
  stall->finding->cost.bytes += tally->bytes - tally->reported_bytes;
  tally->reported_count = tally->count;
  tally->reported_bytes = tally->bytes;
  return stall->id;
}

static void withdraw_stale(const Waste *waste, Analysis *analysis) {
  GHashTableIter all;
  g_hash_table_iter_init(&all, waste->sites);
  for (void *id, *site; g_hash_table_iter_next(&all, &id, &site);) {
    for (WasteKind kind = 0; kind < WASTE_KINDS; kind++) {
      Tally *tally = &((SiteTally *)site)->tallies[kind];
      const char *key =
          tally->reported_count ? key_of(waste->process, GPOINTER_TO_UINT(id), kind) : NULL;
      if (!key || stall_with(analysis, key)) continue;
      name_counts_add(analysis->withdrawn, key, 1);
      tally->reported_count = tally->reported_bytes = 0;
    }
  }
}

uint32_t *waste_report(Waste *waste, Analysis *analysis) {
  uint32_t *removed_by = g_new0(uint32_t, waste->process->sites->len);
  for (uint32_t id = 1; id < waste->process->sites->len; id++) {
    SiteTally *site = g_hash_table_lookup(waste->sites, GUINT_TO_POINTER(id));
    for (WasteKind kind = 0; site && kind < WASTE_KINDS && !removed_by[id]; kind++) {
      if (!is_wasteful(site, kind)) continue;
      Tally *tally = &site->tallies[kind];
      removed_by[id] = report_site(analysis, waste->process, id, kind, tally);
      if (kind == WASTE_ROUND_TRIP) removed_by[tally->other_site] = removed_by[id];
    }
  }
  withdraw_stale(waste, analysis);
  return removed_by;
}
