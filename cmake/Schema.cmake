# Generates C++ from proto/. The files are known to protobuf as graphrw/NAME.proto, so that they
# collide with none in the user's program.
set(GRAPHRW_SCHEMA_FOLDER ${PROJECT_BINARY_DIR}/schema CACHE PATH "Where the code for proto/ is generated")
set(schema_folder ${GRAPHRW_SCHEMA_FOLDER})
file(MAKE_DIRECTORY ${schema_folder})
file(GLOB schema_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/proto/*.proto)
list(TRANSFORM schema_files REPLACE ".*/([a-z_]+)\\.proto" "${schema_folder}/graphrw/\\1.pb.cc"
     OUTPUT_VARIABLE schema_sources)
list(TRANSFORM schema_sources REPLACE "cc$" "h" OUTPUT_VARIABLE schema_headers)
add_custom_command(
  OUTPUT ${schema_sources} ${schema_headers}
  COMMAND protobuf::protoc -Igraphrw=${PROJECT_SOURCE_DIR}/proto --cpp_out=${schema_folder}
          ${schema_files}
  DEPENDS ${schema_files}
  VERBATIM)
add_custom_target(graphrw_schema DEPENDS ${schema_headers})
# This code handles small messages only, so it is built for a quick build.
set_source_files_properties(${schema_sources} PROPERTIES COMPILE_OPTIONS "-O1;-ffunction-sections;-w")
