# cmake -DOUT=FILE.cc "-DFILES=A;B" -P embed.cmake
# Writes the definition of DashboardFiles().
set(entries "")
foreach(file IN LISTS FILES)
  file(READ ${file} text)
  get_filename_component(name ${file} NAME)
  string(APPEND entries "      {\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE ${OUT} "#include \"node/src/observe/dashboard.h\"

std::span<const troupe::node::DashboardFile> troupe::node::DashboardFiles() {
  static const DashboardFile kFiles[] = {
${entries}  };
  return kFiles;
}
")
