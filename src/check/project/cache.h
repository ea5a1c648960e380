// Summaries from earlier runs: one file for each project, to which changed summaries are appended.
// Damage costs only the time to make them again.
#pragma once

#include "check/project/project.h"

// Never fails: with no usable file, the cache is empty.
Cache *cache_open(const CheckRequest *request);
// Valid until the cache is closed. NULL if there is none for the path.
const Summary *cache_find(const Cache *cache, const char *path);
void cache_save(Cache *cache, const Unit *units, size_t count);
// Where the project's links are kept, or NULL.
char *cache_links_path(const Cache *cache);
// Of what all that is cached depends on, beside the files.
uint64_t cache_fingerprint(const Cache *cache);
void cache_close(Cache *cache);
