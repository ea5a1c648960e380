add_library(chips_fixtures STATIC fixtures.c)
target_link_libraries(chips_fixtures PUBLIC gpuguard_chips PkgConfig::CMOCKA)

gg_unit_test(chips_readers SOURCES test_readers.c LINK chips_fixtures)
gg_unit_test(chips_fuzz SOURCES test_fuzz.c LINK chips_fixtures deps::xxhash)
gg_unit_test(chips_search SOURCES test_search.c LINK chips_fixtures)
gg_unit_test(chips_rules SOURCES test_rules.c LINK chips_fixtures)

# One program, run once for each back end.
add_executable(chips_backend test_backend.c)
target_link_libraries(chips_backend PRIVATE chips_fixtures)
function(gg_backend_test name labels)
  add_test(NAME chips_${name} COMMAND chips_backend ${ARGN})
  set_tests_properties(chips_${name} PROPERTIES LABELS "${labels}" TIMEOUT 600 SKIP_RETURN_CODE 77)
endfunction()
gg_backend_test(portable "" cpu portable)
gg_backend_test(avx2 threads cpu avx2)
gg_backend_test(avx512 "" cpu avx512)
gg_backend_test(cuda gpu cuda)
# Mesa's compiler keeps memory until exit, after its library is gone.
gg_backend_test(webgpu unsanitized webgpu)

gg_pytest(chips_command FILES test_command.py test_csv.py test_export.py test_safety.py
          test_tables.py)
gg_pytest(chips_estimator FILES test_estimator.py FRAMEWORKS LABELS unsanitized)
gg_pytest(chips_command_gpu FILES test_on_gpu.py LABELS gpu)
