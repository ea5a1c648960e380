# Plain C, with no other dependency: the command and both libraries link it.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(gg_base STATIC ${sources})
target_link_libraries(gg_base PUBLIC Threads::Threads PRIVATE deps::xxhash)
