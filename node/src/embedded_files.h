// Files that the build puts into the program.
#ifndef TROUPE_NODE_SRC_EMBEDDED_FILES_H_
#define TROUPE_NODE_SRC_EMBEDDED_FILES_H_

#include <span>
#include <string_view>

namespace troupe::node {

struct EmbeddedFile {
  std::string_view name;
  std::string_view text;
};

// The page in node/dashboard/.
std::span<const EmbeddedFile> DashboardFiles();
// The project in node/template/.
std::span<const EmbeddedFile> TemplateFiles();

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_EMBEDDED_FILES_H_
