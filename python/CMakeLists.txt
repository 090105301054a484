# scikit-build-core adds this folder, and packs what it installs.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
             OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native STABLE_ABI NB_SUPPRESS_WARNINGS native.cc)
target_link_libraries(_native PRIVATE graphrw_commands)
# TensorFlow brings its own protobuf and Abseil into the same process.
target_link_options(_native PRIVATE -Wl,--exclude-libs,ALL)

install(TARGETS _native DESTINATION graphrw)
install(TARGETS graphrw_cli DESTINATION ${SKBUILD_SCRIPTS_DIR})

# `./dev wheel` links against an old glibc, and leaves no other library shared.
if(GRAPHRW_PREFER_STATIC)
  target_sources(_native PRIVATE old_glibc.cc)
  target_sources(graphrw_cli PRIVATE old_glibc.cc)
endif()
