# What is installed beside the programs and libraries. Every file finds the prefix from its own
# place, so the tree can be moved.
include(CMakePackageConfigHelpers)
set(generated ${CMAKE_CURRENT_BINARY_DIR})

function(gg_pkg_config name description libraries)
  configure_file(library.pc.in ${name}.pc @ONLY)
  install(FILES ${generated}/${name}.pc DESTINATION lib/pkgconfig)
endfunction()

set(public_libraries replay chips)
foreach(library ${public_libraries})
  gg_pkg_config(gpuguard-${library} "gpuguard's ${library} library" -lgpuguard_${library})
  string(APPEND all_libraries " -lgpuguard_${library}")
endforeach()
gg_pkg_config(gpuguard "gpuguard's headers and libraries" "${all_libraries}")

configure_file(gpuguard-config.cmake.in gpuguard-config.cmake @ONLY)
write_basic_package_version_file(gpuguard-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${generated}/gpuguard-config.cmake ${generated}/gpuguard-config-version.cmake
        DESTINATION lib/cmake/gpuguard)

add_custom_command(OUTPUT gpuguard.1 DEPENDS gpuguard make_man_page.py gpuguard.1.in
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/make_man_page.py $<TARGET_FILE:gpuguard>
          ${CMAKE_CURRENT_SOURCE_DIR}/gpuguard.1.in gpuguard.1)
if(NOT GG_SANITIZE)
  add_custom_target(man_page ALL DEPENDS gpuguard.1)
endif()
install(FILES ${generated}/gpuguard.1 DESTINATION share/man/man1)
install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME gpuguard)
install(FILES completion.zsh DESTINATION share/zsh/site-functions RENAME _gpuguard)

set(doc share/doc/gpuguard)
install(FILES NOTICE ../LICENSE DESTINATION ${doc})
install(DIRECTORY ../docs DESTINATION ${doc})
install(DIRECTORY ../data/rules DESTINATION ${doc}/data)

function(gg_licence name file)
  if(EXISTS ${file})
    file(REAL_PATH ${file} file)
    install(FILES ${file} DESTINATION ${doc}/licenses RENAME ${name})
  else()
    message(STATUS "Left out: the licence notice of ${name} (no ${file})")
  endif()
endfunction()

foreach(name tree-sitter tree-sitter-python tree-sitter-rust tree-sitter-cuda)
  gg_licence(${name} ${GG_DEPS_DIR}/${name}/LICENSE)
endforeach()
gg_licence(icu ${GG_DEPS_DIR}/tree-sitter/vendor/tree-sitter/lib/src/unicode/LICENSE)
foreach(name libglib2.0 libpcre2 libjansson libcyaml libyaml libcsv libdw libelf libevent libiberty libxxhash
             libutf8proc zlib1g liblzma libbz2 libzstd)
  gg_licence(${name} /usr/share/doc/${name}-dev/copyright)
endforeach()
# conda keeps a package's notices with the unpacked package, outside the prefix.
file(GLOB wgpu_records ${GG_DEPS_DIR}/wgpu/conda-meta/wgpu-native-*.json)
foreach(record ${wgpu_records})
  file(READ ${record} record)
  string(JSON unpacked GET "${record}" extracted_package_dir)
  foreach(name LICENSE.MIT THIRDPARTY.yml)
    gg_licence(wgpu-native-${name} ${unpacked}/info/licenses/${name})
  endforeach()
endforeach()
gg_licence(libgcc /usr/share/doc/libgcc-s1/copyright)
foreach(name LGPL-2.1 LGPL-3 GPL-2 GPL-3)
  gg_licence(${name} /usr/share/common-licenses/${name})
endforeach()
