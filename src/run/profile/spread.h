// How far the mean and the median step could be off, going by the steps of one run. Each is half of
// a 95% confidence interval.
#pragma once

#include "run/profile/profile.h"

double profile_mean_margin_us(const Profile *profile);
double profile_median_margin_us(const Profile *profile);
