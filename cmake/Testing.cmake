# Labels: `gpu` needs a real GPU; `threads` also runs under TSan; `unsanitized` is left out of the
# ASan run.
enable_testing()
pkg_check_modules(CMOCKA QUIET IMPORTED_TARGET cmocka)

# The tests' Python packages come from Debian, so its interpreter is the first choice.
function(gg_has_pytest result candidate)
  execute_process(COMMAND ${candidate} -c "import pytest" RESULT_VARIABLE failed
                  OUTPUT_QUIET ERROR_QUIET)
  if(failed)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(GG_TEST_PYTHON python3 HINTS /usr/bin VALIDATOR gg_has_pytest)

# GCC 12's runtimes take a library's thread-local block for that of glibc 2.19 whenever malloc puts
# it 16 bytes into a page, and then crash on its bounds (google/sanitizers#1322).
if(GG_SANITIZE)
  set(GG_TEST_ENV ASAN_OPTIONS=string_append::intercept_tls_get_addr=0
                  TSAN_OPTIONS=string_append::intercept_tls_get_addr=0)
endif()

# gg_unit_test(NAME SOURCES file... [LINK target...] [LABELS label...]): a cmocka program, run in
# its source folder.
function(gg_unit_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK;LABELS")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE PkgConfig::CMOCKA ${arg_LINK})
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES LABELS "${arg_LABELS}" TIMEOUT 600
                       ENVIRONMENT_MODIFICATION "${GG_TEST_ENV}")
endfunction()

# gg_pytest(NAME FILES file... [FRAMEWORKS] [LABELS label...]): pytest, against this build (see
# conftest.py). FRAMEWORKS picks the Python with PyTorch, JAX and the trainers, from `make setup-test`.
function(gg_pytest name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "FRAMEWORKS" "" "FILES;LABELS")
  set(python ${PROJECT_SOURCE_DIR}/.deps/frameworks/bin/python)
  if(NOT arg_FRAMEWORKS OR NOT EXISTS ${python})
    set(python ${GG_TEST_PYTHON})
  endif()
  add_test(NAME ${name} COMMAND ${python} -m pytest -q -rs -p no:cacheprovider ${arg_FILES}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES LABELS "${arg_LABELS}" TIMEOUT 1800
                       ENVIRONMENT "GG_BUILD=${PROJECT_BINARY_DIR};G_SLICE=always-malloc"
                       ENVIRONMENT_MODIFICATION "${GG_TEST_ENV}")
endfunction()
