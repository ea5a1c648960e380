// --hang while the program runs: what is said at once, on standard error.
#pragma once

#include "cli/run_options.h"
#include "run/follow/watch.h"

typedef struct HangAlarm HangAlarm;

// `folder` is the command's own.
HangAlarm *hang_alarm_new(const RunOptions *options, const char *folder);
// An Observer's tick.
void hang_alarm_look(void *alarm, Watch *watch);
bool hang_alarm_is_on(const HangAlarm *alarm);
// Whether a hang has been an error.
bool hang_alarm_has_rung(const HangAlarm *alarm);
void hang_alarm_free(HangAlarm *alarm, bool program_succeeded);

// On lines of its own, since the program may be in the middle of one.
void print_apart(GString *text);
