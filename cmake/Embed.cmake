# Writes OUTPUT, the C++ source behind support/embedded.h, from FILES, which are relative to ROOT.
set(entries "")
foreach(path IN LISTS FILES)
  file(READ "${ROOT}/${path}" text)
  file(SIZE "${ROOT}/${path}" size)
  string(APPEND entries "    {\"${path}\", {R\"embedded(${text})embedded\", ${size}}},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"support/embedded.h\"

absl::Span<const graphrw::EmbeddedFile> graphrw::EmbeddedFiles() {
  static constexpr EmbeddedFile kFiles[] = {
${entries}  };
  return kFiles;
}
")
