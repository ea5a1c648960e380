// Takes a process's PeerTotals from the segments of its main loop.
#pragma once

#include "run/profile/profile.h"
#include "run/profile/ranks/totals.h"
#include "run/rules/blame.h"
#include "run/symbols/kernel/kernels.h"
#include "run/timeline/segment.h"

typedef struct PeerMeter PeerMeter;

// Takes a Stall, so it is made before the Blames.
PeerMeter *peer_meter_new(Analysis *analysis, const Measurements *measured, Kernels *kernels);
// Before profile_add(), which then charges the time in which only collectives run to that Stall.
void peer_meter_add(PeerMeter *meter, Profile *profile, const Timeline *timeline,
                    const Times *times);
// Before blames_report(). Frees the meter; NULL if no step had a collective.
PeerTotals *peer_meter_finish(PeerMeter *meter, Blames *blames, const Profile *profile);
