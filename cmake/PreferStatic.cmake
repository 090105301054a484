# Loading forty shared libraries takes longer than optimizing a small model does. This points each
# imported library at the archive beside it, for this build only: what is installed still names the
# imported targets, which a user's project resolves in its own way.
find_library(GRAPHRW_SNAPPY snappy REQUIRED) # LevelDB's package names it without a path.
add_library(snappy UNKNOWN IMPORTED)
set_target_properties(snappy PROPERTIES IMPORTED_LOCATION ${GRAPHRW_SNAPPY})

get_directory_property(imported IMPORTED_TARGETS)
foreach(library IN LISTS imported)
  get_target_property(type ${library} TYPE)
  if(NOT type MATCHES "^(SHARED|UNKNOWN)_LIBRARY$")
    continue()
  endif()
  get_target_property(location ${library} LOCATION)
  string(REGEX REPLACE "\\.so[.0-9]*$" ".a" archive ${location})
  if(EXISTS ${archive})
    string(TOUPPER "${CMAKE_BUILD_TYPE}" configuration)
    set_target_properties(${library} PROPERTIES IMPORTED_LOCATION_${configuration} ${archive})
  endif()
endforeach()
add_link_options(-static-libstdc++ -static-libgcc -Wl,--gc-sections)
list(PREPEND CMAKE_FIND_LIBRARY_SUFFIXES .a)
