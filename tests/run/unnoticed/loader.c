#include <link.h>
#include <string.h>
#include <sys/socket.h>

#include "shared.h"

static void *open_plugin(void) {
  void *plugin = dlopen(PLUGIN, RTLD_NOW);
  CHECK(!plugin);
  return plugin;
}

static void wait_for_a_worker(void) {
  on_another_thread(use_the_driver);
}

SCENARIO(a_constructor_waits_for_a_thread) {
  while_loading = wait_for_a_worker;
  open_plugin();
}

static void serve(void) {
  int server = socket(AF_UNIX, SOCK_STREAM, 0);
  CHECK(bind(server, &(struct sockaddr){.sa_family = AF_UNIX}, sizeof(sa_family_t)));
  CHECK(listen(server, 1));
}

static void wait_for_a_server(void) {
  on_another_thread(serve);
}

SCENARIO(a_constructor_waits_for_a_server) {
  while_loading = wait_for_a_server;
  open_plugin();
}

SCENARIO(cold_keeps_the_loaders_error) {
  CHECK(dlopen("libabsent.so", RTLD_NOW) != NULL);
  CHECK(cuInit(0));
  start_cuda();
  serve();
  const char *error = dlerror();
  CHECK(!error || !strstr(error, "libabsent.so"));
}

// As a program does that has Python as a plugin.
SCENARIO(opens_python_late) {
  use_the_driver();
  void *python = dlopen(getenv("PYTHON_LIBRARY"), RTLD_NOW | RTLD_GLOBAL);
  CHECK(!python);
  int (*run)(int, char **) = dlsym(python, "Py_BytesMain");
  exit(run(2, (char *[]){"python", "late.py", NULL}));
}

// The driver has its own copy of the code.
SCENARIO(closes_the_library_that_held_a_kernel) {
  void *plugin = open_plugin();
  CUmodule module = NULL;
  CUfunction function = NULL;
  CHECK(cuModuleLoadData(&module, dlsym(plugin, "plugin_image")));
  CHECK(cuModuleGetFunction(&function, module, "other"));
  CHECK(dlclose(plugin));
  CHECK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL));
}

#if __GLIBC_PREREQ(2, 35)
// The sampler is held up just after a look-up in the plugin, as by the scheduler.
static _Atomic int lookups_to_go;
static sem_t looks, closed;
static _Atomic(__typeof__(_dl_find_object) *) real;

__attribute__((constructor)) static void find_real(void) {
  real = dlsym(RTLD_NEXT, "_dl_find_object");
}

__attribute__((visibility("default"))) int _dl_find_object(void *address,
                                                           struct dl_find_object *found) {
  if (!real) find_real();
  int result = real(address, found);
  if (result == 0 && lookups_to_go > 0 && gettid() != getpid() &&
      strstr(found->dlfo_link_map->l_name, PLUGIN) && --lookups_to_go == 0) {
    sem_post(&looks);
    sem_wait(&closed);
    sem_post(&looks);
  }
  return result;
}

static void wait_for_a_look(void) {
  if (is_watched()) sem_wait(&looks);
}

// A child for each of the first look-ups, since the sampler remembers what it has found.
SCENARIO(cold_closes_a_library_while_it_is_sampled) {
  for (int count = 1; count <= 3; count++) {
    pid_t child = fork();
    if (!child) {
      end_a_hang();
      void *plugin = open_plugin();
      lookups_to_go = count;
      ((void (*)(void (*)(void)))dlsym(plugin, "plugin_work"))(wait_for_a_look);
      CHECK(dlclose(plugin));
      sem_post(&closed);
      wait_for_a_look();
      usleep(10000);
      _exit(0);
    }
    reap(child);
  }
}
#endif
