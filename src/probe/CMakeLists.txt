# Gives the probe its dependency on the link to the real driver (see settings.h).
file(CONFIGURE OUTPUT empty.c CONTENT "")
add_library(gpuguard-driver SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
set_target_properties(gpuguard-driver PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# The file is not named libcuda.so.1, so that nothing loads it by accident.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(gpuguard-probe MODULE ${sources})
target_link_libraries(gpuguard-probe PRIVATE gpuguard-driver deps::xxhash Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(gpuguard-probe PRIVATE -fno-plt)
# A private copy of the unwinder keeps the program's exceptions apart from ours.
target_link_options(gpuguard-probe PRIVATE -static-libgcc
  LINKER:-soname,libcuda.so.1,--no-as-needed,-z,nodelete,-z,defs,-z,now
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(gpuguard-probe PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/gpuguard
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
include(CheckIPOSupported)
check_ipo_supported(RESULT has_lto LANGUAGES C)
if(has_lto)
  # CMake's own switch adds a flag that clang-tidy refuses.
  target_compile_options(gpuguard-probe PRIVATE -flto)
  target_link_options(gpuguard-probe PRIVATE -flto=auto)
endif()
install(TARGETS gpuguard-probe DESTINATION lib/gpuguard)
install(FILES ${PROJECT_SOURCE_DIR}/include/gpuguard/hot.h DESTINATION include/gpuguard)
