file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(gg_log STATIC ${sources})
target_link_libraries(gg_log PUBLIC gg_report PRIVATE deps::xxhash)
