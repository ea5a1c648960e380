gg_unit_test(replay_cpu_test SOURCES cpu_test.c LINK gpuguard_replay gg_replay_loops deps::xxhash m
             LABELS threads)

set(any_back_end test_reference.py test_sampling.py test_episodes.py test_tracks.py
    test_checkpoint.py)

# Python can't load a library that was built with a sanitizer.
if(NOT GG_SANITIZE)
  gg_pytest(replay_cpu FILES ${any_back_end} test_inputs.py test_dlpack.py)
  gg_pytest(replay_frameworks FILES test_interface.py test_frameworks.py FRAMEWORKS)
  gg_pytest(replay_trainers FILES test_sb3.py test_torchrl.py FRAMEWORKS)
endif()

if(GG_NVCC AND NOT GG_SANITIZE)
  add_library(replay_emulated_driver SHARED emulated_driver.cpp emulated_stubs.c)
  target_compile_options(replay_emulated_driver PRIVATE -U_FORTIFY_SOURCE -fcf-protection=none
                         -fno-strict-aliasing -ffp-contract=off -Wno-unknown-pragmas)
  set_target_properties(replay_emulated_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                        LIBRARY_OUTPUT_DIRECTORY emulated)

  gg_pytest(replay_emulated FILES ${any_back_end} test_owners.py)
  gg_pytest(replay_cuda FILES ${any_back_end} test_interface.py test_frameworks.py test_streams.py
            test_no_stalls.py test_sb3.py test_torchrl.py
            LABELS gpu)
  gg_unit_test(replay_cuda_test SOURCES cuda_test.c LINK gpuguard_replay gg_gpu LABELS gpu)
  foreach(tool memcheck racecheck initcheck synccheck)
    add_test(NAME replay_${tool} COMMAND compute-sanitizer --tool ${tool} --error-exitcode 1
             $<TARGET_FILE:replay_cuda_test>)
    set_tests_properties(replay_${tool} PROPERTIES LABELS gpu)
  endforeach()
  foreach(target emulated cuda)
    set_property(TEST replay_${target} APPEND PROPERTY ENVIRONMENT GG_REPLAY_TARGET=${target})
  endforeach()
endif()
