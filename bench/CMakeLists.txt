find_package(benchmark REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(graphrw_bench ${sources})
target_include_directories(graphrw_bench PRIVATE ${internal_includes})
target_compile_options(graphrw_bench PRIVATE ${warnings})
target_link_libraries(graphrw_bench PRIVATE graphrw benchmark::benchmark benchmark::benchmark_main)
add_dependencies(graphrw_bench graphrw_cli)

# One quick round of each, so that a benchmark cannot rot unseen.
add_test(NAME bench COMMAND graphrw_bench --benchmark_min_time=0 --benchmark_filter=-/100000
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
