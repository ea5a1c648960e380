// Starts the program with the probe in front of the driver, and waits for it.
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "run/launch/folder.h"
#include "run/launch/witness.h"

typedef struct {
  char **command;
  const char *executable;   // NULL to search the PATH for command[0]
  const char *preload;      // a further library for LD_PRELOAD, or NULL
  const char *keep_in;      // a new or empty folder for the logs; NULL for a temporary one
  GString *settings;        // lines for the probe (see log/settings.h)
  bool waits_for_children;  // those that outlive the program
} LaunchOptions;

typedef struct {
  Folder folder;  // holds the logs
  Folder detour;  // a temporary one with a link to it, if the loader can't use its path
  GPid child;
  Witness witness;           // while the program runs
  int status;                // as a shell gives it: 128 + N after signal N
  int signal;                // or 0
  GPtrArray *still_running;  // of char *: a sentence for each child that was not seen to its end
} Launch;

// Until launch_clear(), signals that would end this process are held back, so that a second Ctrl-C
// doesn't cost the report.
bool launch_start(const LaunchOptions *options, Launch *launch, GError **error);
void launch_wait(const LaunchOptions *options, Launch *launch);
// Whether the logs in the folder are of a program that failed, or was not seen to its end.
bool launch_left_unfinished(const char *folder);
// The status with which it failed, or 0.
int launch_left_status(const char *folder);
// Removes a temporary folder. May be called twice.
void launch_clear(Launch *launch);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Launch, launch_clear)

// find_driver.c: the path of the libcuda.so.1 that the program would load.
char *find_driver(GError **error);
