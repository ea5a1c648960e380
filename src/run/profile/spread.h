// How far the mean step and a quantile could be off, going by the steps of one run. Both are for
// 95% confidence.
#pragma once

#include "run/profile/profile.h"

double profile_mean_margin_us(const Profile *profile);

typedef struct {
  double low_us, high_us;
} Bounds;

Bounds profile_quantile_bounds(const Profile *profile, double share);
