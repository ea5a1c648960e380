// The probe's own reading of .eh_frame, against libgcc's.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>
#include <unwind.h>

#include <cmocka.h>

#include "probe/frame_rules.h"
#include "probe/python_memory.h"

bool read_remote(uintptr_t address, void *out, size_t size) {
  struct iovec to = {out, size}, from = {as_pointer(address), size};
  return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == (ssize_t)size;
}

// Around each function lie others, the gaps between them, and what is no code at all.
static void functions_are_those_that_libgcc_finds(void **state) {
  (void)state;
  const uintptr_t near[] = {(uintptr_t)read_remote, (uintptr_t)getpid, (uintptr_t)_assert_true};
  unsigned seed = 1, found = 0, missed = 0;
  for (int i = 0; i < 6000; i++) {
    uintptr_t address = near[i % 3] - (1 << 16) + rand_r(&seed) % (1 << 17);
    uintptr_t expected = (uintptr_t)_Unwind_FindEnclosingFunction(as_pointer(address));
    assert_int_equal(function_of(address), expected);
    assert_int_equal(function_of(address), expected);  // from its cache
    ++*(expected ? &found : &missed);
  }
  assert_true(found && missed);
  assert_int_equal(function_of(0), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(functions_are_those_that_libgcc_finds)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
