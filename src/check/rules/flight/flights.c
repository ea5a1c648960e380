#include "check/rules/flight/flights.h"

Flight *flights_find(Flights *flights, Text name) {
  for (Flight *flight = flights->at; flight < flights->at + flights->count; flight++) {
    if (flight->name.size == name.size && memcmp(flight->name.start, name.start, name.size) == 0)
      return flight;
  }
  return NULL;
}

// Where there is no room, a download takes the place of something less.
static Flight *room_for(Flights *flights, const Flight *flight) {
  if (flights->count < MOST_IN_FLIGHT) return &flights->at[flights->count++];
  for (int i = 0; flight->kind == FLIGHT_DOWNLOAD && i < flights->count; i++) {
    if (!flights->at[i].unwaited || flights->at[i].kind != FLIGHT_DOWNLOAD) return &flights->at[i];
  }
  return NULL;
}

void flights_bind(Flights *flights, Text name, Flight flight) {
  Flight *slot = flights_find(flights, name);
  if (flight.kind == FLIGHT_NONE) {
    if (slot) *slot = flights->at[--flights->count];
    return;
  }
  flight.name = name;
  if (slot || (slot = room_for(flights, &flight))) *slot = flight;
}

static bool is_explicit(const Event *wait) {
  return wait && wait->kind == EVENT_SYNC;
}

// A readback after a wait that was written for the purpose is not needed as well.
void flights_wait(Flights *flights, Event *wait) {
  for (Flight *flight = flights->at; flight < flights->at + flights->count; flight++) {
    bool is_settled = !flight->unwaited && (!flight->waits[0] || is_explicit(flight->waits[0]));
    if (is_settled && wait && !is_explicit(wait)) continue;
    flight->unwaited = CERTAINTY_NONE;
    memset(flight->waits, 0, sizeof flight->waits);
    flight->waits[0] = wait;
  }
}

void flights_doubt(Flights *flights) {
  for (int i = 0; i < flights->count; i++)
    flights->at[i].unwaited = MIN(flights->at[i].unwaited, CERTAINTY_POSSIBLE);
}

static void add_wait(Flight *flight, Event *wait) {
  for (int i = 0; wait && i < MOST_LAST_WAITS; i++) {
    if (flight->waits[i] && flight->waits[i] != wait) continue;
    flight->waits[i] = wait;
    return;
  }
}

void flights_join(Flights *into, const Flights *other, bool trusts_wait) {
  if (into->is_left) *into = *other;
  if (other->is_left) return;
  for (const Flight *theirs = other->at; theirs < other->at + other->count; theirs++) {
    Flight *ours = flights_find(into, theirs->name);
    if (!ours) {
      flights_bind(into, theirs->name, *theirs);
      continue;
    }
    Certainty least = MIN(ours->unwaited, theirs->unwaited);
    Certainty most = MAX(ours->unwaited, theirs->unwaited);
    if (theirs->unwaited > ours->unwaited) {
      ours->kind = theirs->kind;
      ours->download = theirs->download;
    }
    ours->unwaited = trusts_wait || least == most ? least : MIN(most, CERTAINTY_LIKELY);
    for (int i = 0; i < MOST_LAST_WAITS; i++) add_wait(ours, theirs->waits[i]);
  }
}

void flights_forget_indexed(Flights *flights) {
  for (int i = flights->count; i-- > 0;) {
    Flight *flight = &flights->at[i];
    if (memchr(flight->name.start, '[', flight->name.size)) flight->unwaited = CERTAINTY_NONE;
  }
}
