# With GG_SYSROOT, everything is compiled and linked against that older glibc, so that the packages
# run on older systems. The other libraries still come from this one; packaging/old_glibc has the
# few newer functions that they and we call.
set(GG_SYSROOT "" CACHE PATH "An older glibc to build against; `make dist` sets it")
if(NOT GG_SYSROOT)
  return()
endif()

include_directories(SYSTEM packaging/old_glibc/include)
# Debian's compiler looks in its own folders first, unless it is told otherwise.
add_compile_options(--sysroot=${GG_SYSROOT}
                    "SHELL:-idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}"
                    "SHELL:-idirafter /usr/include")
add_link_options(--sysroot=${GG_SYSROOT} -B${GG_SYSROOT}/usr/lib64 -L${GG_SYSROOT}/usr/lib64
                 LINKER:-rpath-link,${GG_SYSROOT}/lib64,-z,defs,--wrap=_dl_find_object)

add_library(gg_old_glibc STATIC packaging/old_glibc/system_calls.c packaging/old_glibc/find_object.c)
target_compile_definitions(gg_old_glibc PRIVATE _GNU_SOURCE)
link_libraries(gg_old_glibc)
# After every archive that may need them, libgcc's unwinder included.
set(CMAKE_C_STANDARD_LIBRARIES
    "-Wl,--as-needed -lgcc_eh ${PROJECT_BINARY_DIR}/libgg_old_glibc.a -lpthread -ldl -lrt -lm")
