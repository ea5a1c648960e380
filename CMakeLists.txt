cmake_minimum_required(VERSION 3.25)
project(gpuguard VERSION 0.1.0 LANGUAGES C CXX ASM)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(GG_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined or thread")

include(cmake/Dependencies.cmake)
include(cmake/Embed.cmake)
include(cmake/Testing.cmake)

# Set after the dependencies, which are not ours to warn about.
add_compile_options($<$<COMPILE_LANGUAGE:C,CXX>:-Wall$<SEMICOLON>-Wextra$<SEMICOLON>-Werror>
                    -ffile-prefix-map=${PROJECT_SOURCE_DIR}/src=src)
add_compile_definitions(_GNU_SOURCE GG_VERSION="${PROJECT_VERSION}")
include_directories(src include)
if(GG_SANITIZE)
  add_compile_options(-fsanitize=${GG_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${GG_SANITIZE})
endif()

# Each folder of src/, tests/ and bench/ that has a CMakeLists.txt builds itself.
function(gg_add_folders parent)
  file(GLOB lists CONFIGURE_DEPENDS ${parent}/*/CMakeLists.txt)
  foreach(list ${lists})
    get_filename_component(folder ${list} DIRECTORY)
    add_subdirectory(${folder})
  endforeach()
endfunction()

gg_add_folders(src)
gg_add_folders(bench)
if(CMOCKA_FOUND)
  gg_add_folders(tests)
else()
  message(STATUS "Left out: the tests (cmocka is missing; `make test` installs it)")
endif()
