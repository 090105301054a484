# Copy this folder to start a project of your own.
cmake_minimum_required(VERSION 3.25)
project(graphrw_examples LANGUAGES CXX)

if(NOT TARGET graphrw::graphrw)
  find_package(graphrw 0.1 REQUIRED)
endif()

foreach(example optimize_file build_and_walk custom_rules)
  add_executable(${example} ${example}.cc)
  target_link_libraries(${example} PRIVATE graphrw::graphrw)
endforeach()
