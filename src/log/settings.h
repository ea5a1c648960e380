// What `gpuguard run` and the probe agree on. The command makes a folder that holds links to the
// probe and to the real driver, and a file of settings; the probe finds it by its own path, so
// that a child needs nothing but its loader variables.
#pragma once

// The probe names this link as a dependency. The loader therefore finds in the real driver every
// symbol that the probe doesn't define, however new.
#define DRIVER_LINK "libgpuguard-driver.so"
#define PROBE_LINK "libcuda.so.1"
// Holds the path of PROBE_LINK.
#define PROBE_VARIABLE "GPUGUARD_PROBE"

// Lines of name=value.
#define SETTINGS_FILE "settings"
#define SETTING_MAX_LOG "max-log"  // bytes for each process
#define SETTING_SEGMENT "segment"  // bytes
// The window of --after and --for, by CLOCK_MONOTONIC.
#define SETTING_FROM "from-ns"
#define SETTING_UNTIL "until-ns"
#define SETTING_HOT "hot"            // a glob for NVTX ranges; may repeat
#define SETTING_ABORT_ON "abort-on"  // a rule; may repeat
#define SETTING_HANG "hang"          // milliseconds
#define SETTING_NO_HOOKS "no-hooks"
#define SETTING_HOST_READS "host-reads"
enum { SETTINGS_MAX_SIZE = 16 * 1024 };

#define ABORTABLE_RULES "default-stream", "readback", "sync", "blocking-upload", "hot-alloc"
