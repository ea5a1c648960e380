file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(gg_report STATIC ${sources})
target_link_libraries(gg_report PUBLIC deps::glib deps::jansson PRIVATE deps::xxhash)
