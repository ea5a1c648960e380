#include "run/profile/spread.h"

#include <math.h>

enum { BATCHES = 10 };

// Student's t at 97.5%, by degrees of freedom.
static const double STUDENT[BATCHES] = {0, 12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26};

// Slow steps come in runs, or in a rhythm, so single steps are not independent. The means of long
// batches nearly are.
double profile_mean_margin_us(const Profile *profile) {
  int bins = (int)ceil(profile->all.steps / profile->steps_in_bin), batches = MIN(bins, BATCHES);
  if (batches < 2) return 0;
  double mean = profile_per_step(profile, profile->all.us), squares = 0;
  for (int batch = 0; batch < batches; batch++) {
    double us = 0, steps = 0;
    for (int bin = batch * bins / batches; bin < (batch + 1) * bins / batches; bin++) {
      us += profile->series[bin].us;
      steps += profile->series[bin].steps;
    }
    squares += steps * pow(us / steps - mean, 2);
  }
  return STUDENT[batches - 1] * sqrt(squares / (batches - 1) / profile->all.steps);
}

// How many of the steps lie below the true quantile is binomial. The bounds are far from even:
// where p90 is itself a pause, an ordinary step is just as likely.
Bounds profile_quantile_bounds(const Profile *profile, double share) {
  double steps = MAX(profile->all.steps, 1), reach = 1.96 * sqrt(share * (1 - share) * steps);
  double lowest = floor(share * steps - reach), highest = MIN(ceil(share * steps + reach), steps);
  return (Bounds){profile_step_quantile(profile, (lowest - 0.5) / steps),
                  profile_step_quantile(profile, (highest - 0.5) / steps)};
}
