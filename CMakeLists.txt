cmake_minimum_required(VERSION 3.25)
project(graphrw VERSION 0.1.0 DESCRIPTION "Rewrites TensorFlow graphs" LANGUAGES CXX)

option(GRAPHRW_BUILD_TESTS "Build the tests, the examples and the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(GRAPHRW_PREFER_STATIC "Use static libraries where there are any, for a quicker start" OFF)
option(GRAPHRW_BUILD_FUZZERS "Build the fuzzers, which need the `fuzz` preset" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The library also goes into shared ones, such as the Python module, and loses no speed by that.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-fno-semantic-interposition)

find_package(absl REQUIRED)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(Protobuf REQUIRED)
find_package(Threads REQUIRED)
# For the index of a checkpoint.
find_package(leveldb REQUIRED)
# These come without a CMake package: checksums, TensorFlow's string hash, regular expressions, and
# the archives of NumPy.
set(plain_libraries isal farmhash re2 minizip z)
if(GRAPHRW_PREFER_STATIC)
  include(cmake/PreferStatic.cmake)
endif()
foreach(name IN LISTS plain_libraries)
  find_library(GRAPHRW_${name}_LIBRARY ${name} REQUIRED)
  list(APPEND plain_library_files ${GRAPHRW_${name}_LIBRARY})
endforeach()

# GCC 12 sees uninitialized reads in every move of an absl::InlinedVector.
set(warnings -Wall -Wextra $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)

# The op table and the rules travel inside the library.
file(GLOB_RECURSE embedded_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     patterns/*.rules patterns/*.target src/*.tsv src/*.html)
list(TRANSFORM embedded_files PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE embedded_paths)
add_custom_command(
  OUTPUT embedded.cc
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} "-DFILES=${embedded_files}"
          -DOUTPUT=${PROJECT_BINARY_DIR}/embedded.cc -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
  DEPENDS ${embedded_paths} cmake/Embed.cmake
  VERBATIM)

include(cmake/Schema.cmake)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.cc)
list(FILTER library_sources EXCLUDE REGEX "/src/cli/")
add_library(graphrw STATIC ${library_sources} ${schema_sources} embedded.cc)
add_dependencies(graphrw graphrw_schema)
add_library(graphrw::graphrw ALIAS graphrw)
# Within the project a header is "layer/name.h", whether it is public or lies beside its source.
set(internal_includes ${PROJECT_SOURCE_DIR}/include/graphrw ${PROJECT_SOURCE_DIR}/src)
target_include_directories(graphrw PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                   PRIVATE ${internal_includes})
target_include_directories(graphrw SYSTEM PUBLIC $<BUILD_INTERFACE:${schema_folder}>)
# Eigen blocks its products alike on every processor, and gets a namespace of its own so that it
# shares no code with a differently configured Eigen in the user's program.
target_compile_definitions(graphrw PRIVATE EIGEN_NO_CPUID Eigen=GraphrwEigen)
target_compile_features(graphrw PUBLIC cxx_std_20)
target_compile_options(graphrw PRIVATE ${warnings})
# Kernels are vectorized, and never fuse a multiplication with an addition, so that every processor
# gives the same bits.
file(GLOB kernel_sources CONFIGURE_DEPENDS src/ops/*.cc)
set_source_files_properties(${kernel_sources} PROPERTIES COMPILE_OPTIONS
  "-ftree-vectorize;-fopenmp-simd;-ffp-contract=off;-fno-math-errno;-fno-trapping-math")
# Clang reports each loop that a sanitizer's checks keep it from vectorizing.
set_property(SOURCE ${kernel_sources} APPEND PROPERTY COMPILE_OPTIONS
  $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
target_link_libraries(graphrw
  PUBLIC absl::status absl::statusor absl::strings absl::str_format absl::flat_hash_map
         absl::flat_hash_set absl::hash
  PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen> protobuf::libprotobuf Threads::Threads
          leveldb::leveldb "$<BUILD_INTERFACE:${plain_library_files}>"
          "$<INSTALL_INTERFACE:${plain_libraries}>")
set_source_files_properties(src/api/model.cc PROPERTIES
  COMPILE_DEFINITIONS GRAPHRW_VERSION="${PROJECT_VERSION}")

if(PROJECT_IS_TOP_LEVEL OR GRAPHRW_BUILD_TESTS)
  add_subdirectory(src/cli)
endif()
if(SKBUILD)
  add_subdirectory(python)
elseif(PROJECT_IS_TOP_LEVEL OR GRAPHRW_BUILD_TESTS)
  include(cmake/Package.cmake)
endif()

if(GRAPHRW_BUILD_FUZZERS)
  add_subdirectory(fuzz)
endif()

if(GRAPHRW_BUILD_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(bench)
  add_subdirectory(tests)
endif()
