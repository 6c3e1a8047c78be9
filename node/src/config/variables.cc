#include "node/src/config/variables.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "node/src/text.h"

namespace troupe::node {
namespace {

bool IsNameLetter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

// Takes the text up to the '}' that closes a "${", and that brace.
absl::StatusOr<absl::string_view> TakeReference(absl::string_view& text) {
  size_t depth = 1;
  for (size_t i = 0; i < text.size(); ++i) {
    if (absl::StartsWith(text.substr(i), "${") && ++depth > kMaxYamlDepth) {
      return Invalid("variables are nested more than ", kMaxYamlDepth, " deep");
    }
    if (text[i] != '}' || --depth > 0) continue;
    return std::exchange(text, text.substr(i + 1)).substr(0, i);
  }
  return Invalid("a ${ is not closed; write $${ for that text itself");
}

class Expander {
 public:
  absl::Status Expand(Yaml& parent) {
    std::vector<Yaml> children = std::exchange(parent.children, {});
    for (Yaml& child : children) {
      path_.push_back(child.key);
      if (absl::Status inner = Expand(child); !inner.ok()) return inner;
      defaulted_ = false;
      if (child.where != kCommandLine && absl::StrContains(child.text, "${")) {
        const absl::Status status =
            Append(std::exchange(child.text, ""), child.text);
        if (!status.ok())
          return ConfigError(child.where, path_, status.message());
        child.expanded = true;
      }
      const std::string key = child.key;
      if (!defaulted_ || !child.text.empty()) parent.Add(key, std::move(child));
      path_.pop_back();
    }
    return {};
  }

 private:
  absl::Status Append(absl::string_view text, std::string& result) {
    while (!text.empty()) {
      if (absl::ConsumePrefix(&text, "$${")) {
        result += "${";
      } else if (absl::ConsumePrefix(&text, "${")) {
        const absl::StatusOr<absl::string_view> reference = TakeReference(text);
        if (!reference.ok()) return reference.status();
        if (auto status = AppendVariable(*reference, result); !status.ok())
          return status;
      } else {
        result += text.front();
        text.remove_prefix(1);
      }
    }
    return {};
  }

  // `reference` is what stands between the braces.
  absl::Status AppendVariable(absl::string_view reference,
                              std::string& result) {
    const std::string name(reference.begin(),
                           std::ranges::find_if_not(reference, IsNameLetter));
    absl::string_view fallback = reference.substr(name.size());
    const bool has_default = absl::ConsumePrefix(&fallback, ":-");
    if (name.empty() || (!has_default && !fallback.empty())) {
      return Invalid(
          "write a variable as ${NAME} or ${NAME:-default}, or $${ for that "
          "text itself");
    }
    const char* value = std::getenv(name.c_str());
    if (has_default && (value == nullptr || *value == '\0')) {
      defaulted_ = true;
      return Append(fallback, result);
    }
    if (value == nullptr) {
      return Invalid("the environment variable ", name,
                     " is not set; set it, or write ${", name, ":-default}");
    }
    if (!IsUtf8(value))
      return Invalid("the environment variable ", name, " is not UTF-8 text");
    bytes_ += absl::string_view(value).size();
    if (bytes_ > kMaxYamlExpandedBytes) {
      return Invalid("the variables come to more than ",
                     FormatSize(kMaxYamlExpandedBytes));
    }
    result += value;
    return {};
  }

  KeyPath path_;
  size_t bytes_ = 0;
  bool defaulted_ = false;  // In the value that is being expanded.
};

}  // namespace

absl::Status ExpandVariables(Yaml& root) { return Expander().Expand(root); }

}  // namespace troupe::node
