# cmake -DNAME=Function "-DFILES=A;B" -P embed.cmake
# Writes Function.cc, which defines one of the functions in node/src/embedded_files.h.
set(entries "")
foreach(file IN LISTS FILES)
  file(READ ${file} text)
  get_filename_component(name ${file} NAME)
  string(APPEND entries "      {\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE ${NAME}.cc "#include \"node/src/embedded_files.h\"

std::span<const troupe::node::EmbeddedFile> troupe::node::${NAME}() {
  static const EmbeddedFile kFiles[] = {
${entries}  };
  return kFiles;
}
")
