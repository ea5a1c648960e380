// How far the mean step and a quantile could be off, going by the steps of one run. Each is half of
// a 95% confidence interval.
#pragma once

#include "run/profile/profile.h"

double profile_mean_margin_us(const Profile *profile);
double profile_quantile_margin_us(const Profile *profile, double share);
