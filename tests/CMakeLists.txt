find_package(GTest REQUIRED)

# Tests spend their time in the library, so they are built for a quick build.
add_compile_options(-O0 -Wall -Wextra)

file(GLOB testing_sources CONFIGURE_DEPENDS testing/*.cc)
add_library(graphrw_testing INTERFACE)
target_include_directories(graphrw_testing INTERFACE . ${internal_includes})
target_link_libraries(graphrw_testing INTERFACE graphrw GTest::gmock GTest::gtest_main)

# One program for each folder that holds *_test.cc files.
file(GLOB test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cc)
list(TRANSFORM test_sources REPLACE "/.*" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
foreach(folder IN LISTS folders)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  add_executable(${folder}_test ${sources} ${testing_sources})
  target_link_libraries(${folder}_test PRIVATE graphrw_testing)
  add_test(NAME ${folder} COMMAND ${folder}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()

# These tests run programs.
add_dependencies(cli_test graphrw_cli optimize_file build_and_walk custom_rules)
