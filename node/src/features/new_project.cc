// The command that writes a starter project.
#include <algorithm>
#include <filesystem>
#include <string>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "node/src/embedded_files.h"
#include "node/src/feature.h"
#include "troupe/core/internal/replace_file.h"

namespace troupe::node {
namespace {

namespace fs = std::filesystem;

// The folder's name, if it can name a CMake target and a cluster.
std::string NameFor(const fs::path& folder) {
  const std::string name =
      (folder.has_filename() ? folder : folder.parent_path()).filename();
  const bool plain = !name.empty() && name.size() <= 64 &&
                     absl::ascii_isalpha(name[0]) &&
                     std::ranges::all_of(name, [](char c) {
                       return absl::ascii_isalnum(c) || c == '_' || c == '-';
                     });
  constexpr std::string_view kTaken[] = {
      "all",  "clean",        "help", "install", "package",
      "test", "account_test", "null", "Null",    "NULL"};
  return plain && !name.starts_with("troupe") &&
                 std::ranges::count(kTaken, name) == 0
             ? name
             : "bank";
}

int NewProject(const Arguments& arguments) {
  const std::string typed = arguments.Text("DIR");
  std::error_code error;
  const fs::path folder = fs::absolute(typed, error).lexically_normal();
  if (!error) fs::create_directories(folder, error);
  if (error)
    return Fail(kExitBadInput,
                absl::StrCat(Quote(typed), ": ", error.message()));
  // Under its real name it would apply to the template itself.
  const auto path_of = [&](const EmbeddedFile& file) {
    return folder / (file.name == "gitignore" ? ".gitignore" : file.name);
  };
  for (const EmbeddedFile& file : TemplateFiles()) {
    if (fs::exists(fs::symlink_status(path_of(file), error)))
      return Fail(kExitBadInput,
                  Quote(path_of(file).string()) +
                      " is already there, so nothing was written");
  }
  for (const EmbeddedFile& file : TemplateFiles()) {
    const std::string text = absl::StrReplaceAll(std::string(file.text),
                                                 {{"@name@", NameFor(folder)}});
    if (const absl::Status written = ReplaceFile(path_of(file), text);
        !written.ok())
      return Fail(kExitFailed, written.message());
  }
  return Print(absl::StrCat("Wrote the project ", NameFor(folder), ". ",
                            Quote((fs::path(typed) / "README.md").string()),
                            " says how to build and run it.\n"));
}

class NewProjectCommand final : public Feature {
  std::vector<Command> Commands() const override {
    return {{.name = "new",
             .summary = "Write a small project with an event-sourced entity",
             .examples = {"bank"},
             .options = {{.name = "DIR",
                          .doc = "Its folder, which also names its daemon",
                          .required = true}},
             .run = NewProject}};
  }
};

}  // namespace

std::unique_ptr<Feature> NewProjectFeature() {
  return std::make_unique<NewProjectCommand>();
}

}  // namespace troupe::node
