// A launcher starts one command for each rank, and gives them all the same arguments.
#pragma once

#include "cli/run_options.h"
#include "run/launch/last_out.h"

// The outputs that this command has taken for itself, until it ends.
typedef GPtrArray Claims;

// Where another rank has taken an output, this one's becomes NAME.rank-N.ENDING.
Claims *run_claim_outputs(RunOptions *options);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Claims, g_ptr_array_unref)

// NULL unless a launcher started this command as one of several.
LastOut *run_join_ranks(const RunOptions *options);
// The status to exit with, given that of its own report: none that would cut the job short.
int run_leave_ranks(const RunOptions *options, LastOut *group, int own);
