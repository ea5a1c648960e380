add_library(gg_gpu STATIC driver.c gpu.c)
target_link_libraries(gg_gpu PUBLIC ${CMAKE_DL_LIBS} Threads::Threads)
