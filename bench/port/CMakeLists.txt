add_executable(bench_port_scan scan.c)
target_link_libraries(bench_port_scan PRIVATE gg_port)
