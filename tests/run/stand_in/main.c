// A test program of the stand-in library: calls the function that it is told to.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
  void (*function)(void) = argc == 2 ? dlsym(RTLD_DEFAULT, argv[1]) : NULL;
  if (!function) return 64;
  function();
  puts("finished");
  return 0;
}
