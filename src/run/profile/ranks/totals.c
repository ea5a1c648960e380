#include "run/profile/ranks/totals.h"

const double COLLECTIVE_CAPS_US[CAP_COUNT] = {1, 30, 100, 300, 1e3, 3e3, 1e4, 3e4, 2e5, 1e18};

static void host_join(void *to_totals, const void *from_totals, G_GNUC_UNUSED void *context) {
  HostTotals *to = to_totals;
  if (!to->finding) to->finding = finding_copy(((const HostTotals *)from_totals)->finding);
}

// clang-format off
const Shape RANK_PLACE_SHAPE = SHAPE(RankPlace, NULL,
    FIELD(RankPlace, rank, LAST),
    FIELD(RankPlace, size, LAST),
    FIELD(RankPlace, local_rank, LAST),
    FIELD(RankPlace, device, LAST),
    FIELD(RankPlace, launcher, LAST),
    FIELD(RankPlace, job, LAST),
    FIELD(RankPlace, world, LAST),
    FIELD(RankPlace, monotonic_ns, LAST),
    FIELD(RankPlace, realtime_ns, LAST),
    FIELD(RankPlace, host, LAST),
    FIELD(RankPlace, bus, LAST));

const Shape COLLECTIVE_SHAPE = SHAPE(CollectiveTotals, NULL,
    FIELD(CollectiveTotals, key, KEY),
    FIELD(CollectiveTotals, kernel, FIRST),
    FIELD(CollectiveTotals, place, FIRST),
    FIELD(CollectiveTotals, calls, SUM),
    FIELD(CollectiveTotals, us, SUM),
    FIELD(CollectiveTotals, quick_us, LEAST),
    FIELD(CollectiveTotals, alone_us, SUM));

const Shape HOST_SHAPE = SHAPE(HostTotals, host_join,
    FIELD(HostTotals, key, KEY),
    FIELD(HostTotals, cause, FIRST),
    FIELD(HostTotals, finding, BY_JOIN),
    FIELD(HostTotals, us, SUM),
    FIELD(HostTotals, swing.us, SUM),
    FIELD(HostTotals, swing.by_collectives, SUM));

const Shape PEER_SHAPE = SHAPE(PeerTotals, NULL,
    LIST(PeerTotals, collectives, SUM, COLLECTIVE_SHAPE),
    LIST(PeerTotals, host, SUM, HOST_SHAPE),
    REALS(PeerTotals, played_us, SUM),
    REALS(PeerTotals, capped_us, SUM),
    REALS(PeerTotals, alone_played_us, SUM),
    REALS(PeerTotals, alone_capped_us, SUM),
    FIELD(PeerTotals, rounds, SUM),
    FIELD(PeerTotals, rounds_us, SUM));
// clang-format on

static const char *text_in(const char *bytes, size_t size) {
  g_autofree char *text = g_strndup(bytes, size);
  return *text ? g_intern_string(text) : NULL;
}

RankPlace rank_place_of(const Process *process) {
  for (guint i = process->lasting->len; i-- > 0;) {
    const LogHead *record = process->lasting->pdata[i];
    if (record->type != LOG_RANK || record->value != sizeof(LogRank)) continue;
    const LogRank *own = log_payload(record);
    return (RankPlace){own->rank,
                       own->size,
                       own->local_rank,
                       own->device,
                       own->launcher,
                       own->job,
                       own->world,
                       own->monotonic_ns,
                       own->realtime_ns,
                       text_in(own->host, sizeof own->host),
                       text_in(own->bus, sizeof own->bus)};
  }
  return (RankPlace){0};
}

bool peer_totals_are_sound(const PeerTotals *totals) {
  for (guint i = 0; i < totals->host->len; i++) {
    const HostTotals *host = &g_array_index(totals->host, HostTotals, i);
    if (!host->key || !host->cause || !host->finding || host->us < 0 || host->swing.us < 0)
      return false;
  }
  for (guint i = 0; i < totals->collectives->len; i++) {
    const CollectiveTotals *kind = &g_array_index(totals->collectives, CollectiveTotals, i);
    if (kind->calls < 1 || kind->us < 0 || kind->quick_us < 0 || kind->alone_us < 0) return false;
  }
  return true;
}

bool places_share_job(const RankPlace *first, const RankPlace *second) {
  if (first->size != second->size || first->job != second->job) return false;
  return !first->world || !second->world || first->world == second->world;
}
