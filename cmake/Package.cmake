# `cmake --install`, `find_package(graphrw)` and the .deb.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/graphrw)
install(TARGETS graphrw_cli)
install(TARGETS graphrw EXPORT graphrw INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/graphrw TYPE INCLUDE)
install(EXPORT graphrw NAMESPACE graphrw:: FILE graphrw-targets.cmake DESTINATION ${package_dir})
write_basic_package_version_file(graphrw-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/graphrw-config.cmake ${PROJECT_BINARY_DIR}/graphrw-config-version.cmake
        DESTINATION ${package_dir})
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)

# The command writes its own man page and completions.
function(install_printed path)
  set(file ${PROJECT_BINARY_DIR}/share/${path})
  cmake_path(GET path PARENT_PATH folder)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/${folder})
  add_custom_command(OUTPUT ${file} COMMAND graphrw_cli ${ARGN} > ${file} DEPENDS graphrw_cli)
  target_sources(graphrw_manuals PRIVATE ${file})
  install(FILES ${file} DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/${folder})
endfunction()
add_custom_target(graphrw_manuals ALL)
install_printed(man/man1/graphrw.1 man)
install_printed(bash-completion/completions/graphrw completion bash)
install_printed(zsh/vendor-completions/_graphrw completion zsh)
install_printed(fish/vendor_completions.d/graphrw.fish completion fish)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The graphrw project")
set(CPACK_PACKAGE_DESCRIPTION
    "Makes TensorFlow models smaller and faster, without TensorFlow: a command and a C++ library.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libabsl-dev, libprotobuf-dev, libleveldb-dev, libsnappy-dev, \
libisal-dev, libfarmhash-dev, libre2-dev, libminizip-dev")
include(CPack)
