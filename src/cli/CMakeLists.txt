find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(graphrw_cli ${sources})
set_target_properties(graphrw_cli PROPERTIES OUTPUT_NAME graphrw
                                             RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# Beyond the public API, the command uses only support/.
target_include_directories(graphrw_cli PRIVATE ..)
target_compile_options(graphrw_cli PRIVATE ${warnings})
target_link_libraries(graphrw_cli PRIVATE graphrw CLI11::CLI11 nlohmann_json::nlohmann_json
                                          Threads::Threads)
# These two files are nearly all templates that run once, and so compile sooner.
set_source_files_properties(command_line.cc json.cc PROPERTIES COMPILE_OPTIONS -O1)
