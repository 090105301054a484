# A project that takes graphrw from the repository at URL, and builds its examples.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

include(FetchContent)
FetchContent_Declare(graphrw GIT_REPOSITORY ${URL} GIT_TAG ${TAG})
FetchContent_MakeAvailable(graphrw)

add_executable(optimize_file ${graphrw_SOURCE_DIR}/examples/optimize_file.cc)
target_link_libraries(optimize_file PRIVATE graphrw::graphrw)
