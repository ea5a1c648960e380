set(here ${PROJECT_BINARY_DIR}/tests/run)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${here})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${here})
# The clients find a driver as real programs do, so that they also run on the real one.
set(CMAKE_SKIP_BUILD_RPATH ON)
add_compile_options(-g)

file(GLOB sources CONFIGURE_DEPENDS driver/*.c)
foreach(name driver reentrant_driver)
  add_library(test_${name} SHARED ${sources})
  target_compile_options(test_${name} PRIVATE -Wno-unused-parameter -fno-sanitize=all)
  target_link_options(test_${name} PRIVATE -fno-sanitize=all)
  set_target_properties(test_${name} PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                        LIBRARY_OUTPUT_DIRECTORY ${here}/${name})
endforeach()
# Without this, a library's calls to its own exports go to the probe's.
target_link_options(test_driver PRIVATE LINKER:-Bsymbolic)

add_library(test_nccl SHARED nccl/nccl.c)
target_link_libraries(test_nccl PRIVATE test_driver)
target_compile_options(test_nccl PRIVATE -Wno-unused-parameter -fno-sanitize=all)
target_link_options(test_nccl PRIVATE -fno-sanitize=all LINKER:-Bsymbolic)
set_target_properties(test_nccl PROPERTIES OUTPUT_NAME nccl SOVERSION 2
                      LIBRARY_OUTPUT_DIRECTORY ${here}/driver)

file(GLOB sources CONFIGURE_DEPENDS clients/*.c clients/*.cpp)
add_executable(run_client ${sources})
target_link_libraries(run_client PRIVATE test_driver Threads::Threads ${CMAKE_DL_LIBS})

# gg_cuda_program(NAME SOURCE nvcc-option...)
function(gg_cuda_program name source)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/${source})
  add_custom_command(OUTPUT ${here}/${name} DEPENDS ${source}
                     COMMAND ${GG_NVCC} -O2 -g ${ARGN} ${source} -o ${here}/${name})
  add_custom_target(run_${name} DEPENDS ${here}/${name})
  add_dependencies(run_gpu_programs run_${name})
endfunction()

add_custom_target(run_gpu_programs)
if(GG_NVCC)
  gg_cuda_program(cheap_wait gpu/cheap_wait.cu)
  gg_cuda_program(runtime_calls_static gpu/runtime_calls.cu)
  gg_cuda_program(runtime_calls_shared gpu/runtime_calls.cu -cudart shared)
  gg_cuda_program(runtime_calls_per_thread gpu/runtime_calls.cu --default-stream per-thread)
endif()

add_library(stand_in SHARED stand_in/library.cpp)
target_link_libraries(stand_in PRIVATE test_driver)
add_executable(stand_in_test stand_in/main.c)
target_link_libraries(stand_in_test PRIVATE stand_in ${CMAKE_DL_LIBS})
target_link_options(stand_in_test PRIVATE LINKER:--no-as-needed,-rpath,${here},-rpath-link,${here}/driver)
foreach(target stand_in stand_in_test)
  target_compile_options(${target} PRIVATE -fno-sanitize=all)
  target_link_options(${target} PRIVATE -fno-sanitize=all)
endforeach()

add_library(unnoticed_early SHARED unnoticed/early.c)
add_library(unnoticed_plugin MODULE unnoticed/plugin.c)
add_executable(unnoticed clients/client.c unnoticed/shared.c unnoticed/forks.c unnoticed/loader.c
               unnoticed/threads.c)
target_link_libraries(unnoticed PRIVATE test_driver unnoticed_early Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(unnoticed PRIVATE LINKER:--export-dynamic,-z,now,-rpath,${here})
add_dependencies(unnoticed unnoticed_plugin)
foreach(target unnoticed unnoticed_early unnoticed_plugin)
  target_compile_options(${target} PRIVATE -fno-sanitize=all)
  target_link_options(${target} PRIVATE -fno-sanitize=all)
endforeach()

# As cuDF's own suite does it: nothing but LD_PRELOAD in the test's environment.
function(gg_stand_in_test mode function expected)
  set(name run_preload_${mode}_${function})
  add_test(NAME ${name} COMMAND stand_in_test ${function})
  set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION ${expected} ENVIRONMENT
    "LD_PRELOAD=$<TARGET_FILE:cudf_identify_stream_usage_mode_${mode}>;LD_LIBRARY_PATH=${here}/driver")
endfunction()
gg_stand_in_test(cudf uses_library_default "^finished")
gg_stand_in_test(cudf uses_null_stream "unexpected stream.* cudf::fill at ")
gg_stand_in_test(testing uses_given_stream "^finished")
gg_stand_in_test(testing uses_library_default "unexpected stream.* cudf::fill at ")

gg_unit_test(run_log_test SOURCES log_test.c LINK gg_run)
gg_unit_test(run_reader_flush_test SOURCES reader_flush_test.c LINK gg_log)
target_link_options(run_reader_flush_test PRIVATE LINKER:--wrap=pread)
gg_unit_test(run_probe_parts_test SOURCES probe_parts_test.c ../../src/probe/map.c
             ../../src/probe/python_lines.c)
gg_unit_test(run_own_threads_test SOURCES own_threads_test.c ../../src/probe/own_threads.c
             ../../src/probe/fork_gate.c
             LINK Threads::Threads LABELS threads)
gg_unit_test(run_frame_rules_test SOURCES frame_rules_test.c ../../src/probe/frame_rules.c
             ../../src/probe/map.c)
gg_unit_test(run_arguments_test SOURCES arguments_test.c ../../src/probe/arguments.c
             ../../src/probe/map.c LINK gg_run)
gg_unit_test(run_hidden_text_test SOURCES hidden_text_test.c LINK gg_run)
gg_unit_test(run_hang_test SOURCES hang_test.c LINK gg_run)
gg_unit_test(run_timeline_test SOURCES timeline_test.c LINK gg_run)
gg_pytest(run FILES test_stalls.py test_command.py test_policies.py test_preload.py test_python.py
          test_tables.py)
gg_pytest(run_races_and_savings FILES test_races_and_savings.py test_pictures.py test_recorded_races.py)
gg_pytest(run_safe_defaults FILES test_safe_defaults.py)
gg_pytest(run_ledger FILES test_ledger.py test_ledger_details.py test_advice.py test_steps.py
          test_hidden_loops.py test_sampler.py)
gg_pytest(run_comparing FILES test_comparing.py)
gg_pytest(run_long_jobs FILES test_stretches.py test_stretch_steps.py test_long_jobs.py
          test_kept_source.py test_many_processes.py)
gg_pytest(run_watch_thread FILES test_long_jobs.py::test_segments_are_folded_and_dropped LABELS threads)
gg_pytest(run_memory FILES test_memory.py test_memory_between_steps.py)
gg_pytest(run_servers FILES test_servers.py)
gg_pytest(run_hang FILES test_hang.py)
gg_pytest(run_live FILES test_live.py)
gg_pytest(run_race_orderings FILES test_race_orderings.py test_race_flags.py)
gg_pytest(run_ranks FILES test_rank_records.py test_stragglers.py test_report.py test_launchers.py)
gg_pytest(run_many_commands FILES test_many_commands.py)
# ASan brings locks and stack frames of its own.
gg_pytest(run_unnoticed FILES test_unnoticed.py LABELS unsanitized)
gg_pytest(run_threads FILES test_threads.py LABELS threads)

add_test(NAME run_gpu_programs COMMAND ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} -t run_gpu_programs)
set_tests_properties(run_gpu_programs PROPERTIES LABELS gpu FIXTURES_SETUP run_gpu_programs)
# The interpreter on the PATH is the one with PyTorch, CuPy and JAX.
add_test(NAME run_gpu COMMAND python3 -m pytest -q -rs -p no:cacheprovider gpu test_stalls.py
                              test_policies.py test_preload.py test_threads.py
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(run_gpu PROPERTIES LABELS gpu FIXTURES_REQUIRED run_gpu_programs TIMEOUT 1800
                     ENVIRONMENT "GG_BUILD=${PROJECT_BINARY_DIR};GG_REAL_DRIVER=1")
