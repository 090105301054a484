find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

# The Python package runs the same commands, so that it has the same options, checks and messages.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/main.cc$")
add_library(graphrw_commands STATIC ${sources})
# Beyond the public API, they use only support/.
target_include_directories(graphrw_commands PUBLIC ..)
target_compile_options(graphrw_commands PUBLIC ${warnings})
target_link_libraries(graphrw_commands PUBLIC graphrw Threads::Threads
                                       PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
# These two files are nearly all templates that run once, and so compile sooner.
set_source_files_properties(command_line.cc json.cc PROPERTIES COMPILE_OPTIONS -O1)

add_executable(graphrw_cli main.cc)
set_target_properties(graphrw_cli PROPERTIES OUTPUT_NAME graphrw
                                             RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(graphrw_cli PRIVATE graphrw_commands)
