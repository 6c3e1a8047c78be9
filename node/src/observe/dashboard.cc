#include "node/src/observe/dashboard.h"

#include <map>
#include <string>

#include "node/src/embedded_files.h"

namespace troupe::node {
namespace {

// The page runs only its own files, reaches only its own node, cannot be
// framed, and is refused any means of turning text into markup.
constexpr char kPolicy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'; "
    "trusted-types 'none'";

HttpResponse Serve(const EmbeddedFile& file) {
  const std::map<std::string_view, std::string> types = {
      {".html", "text/html"},
      {".css", "text/css"},
      {".js", "text/javascript"},
      {".svg", "image/svg+xml"}};
  const std::string_view ending = file.name.substr(file.name.rfind('.'));
  return {.body = std::string(file.text),
          .headers = {{"content-type", types.at(ending) + "; charset=utf-8"},
                      {"content-security-policy", kPolicy},
                      {"cache-control", "no-cache"},
                      {"referrer-policy", "no-referrer"}}};
}

}  // namespace

void AddDashboard(Extensions& extensions) {
  for (const EmbeddedFile& file : DashboardFiles()) {
    extensions.AddPage(file.name == "index.html"
                           ? "/"
                           : std::string("/dashboard/").append(file.name),
                       [&file] { return Serve(file); });
  }
}

}  // namespace troupe::node
