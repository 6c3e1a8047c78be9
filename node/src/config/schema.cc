#include "node/src/config/schema.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace troupe::node {
namespace {

using Kind = Yaml::Kind;

template <class T, class Format>
Verdict InRange(T value, T min, T max, Format format) {
  if (value >= min && value <= max) return {};
  return Problem{.cause = absl::StrCat(
                     format(value), " is too ", value < min ? "small" : "large",
                     "; the ", value < min ? "least" : "most", " is ",
                     format(value < min ? min : max))};
}

template <class T, class Format>
Binding Bounded(Binding binding, std::function<T()> get, T min, T max,
                Format format) {
  binding.least = format(min);
  binding.most = format(max);
  return std::move(binding).Check(
      [=] { return InRange(get(), min, max, format); });
}

Verdict ReadSection(const std::vector<Key>& keys, const Yaml& yaml) {
  if (Verdict wrong = Expect(Kind::kMap, yaml)) return wrong;
  std::vector<std::string> names;
  for (const Key& key : keys) names.push_back(key.name);
  for (const Yaml& child : yaml.children) {
    const auto named = [&](const Key& key) { return key.name == child.key; };
    if (std::any_of(keys.begin(), keys.end(), named)) continue;
    return Problem{.path = {child.key},
                   .cause = "unknown key; " + Suggest(child.key, names),
                   .stray_key = !Nearest(child.key, names)};
  }
  for (const Key& key : keys) {
    const Yaml* child = yaml.Find(key.name);
    Verdict verdict = child != nullptr ? key.value.read(*child)
                      : key.required   ? Problem{.cause = "is required"}
                                       : Verdict();
    if (verdict) return Under(key.name, std::move(verdict));
  }
  return {};
}

Verdict CheckSection(const std::vector<Key>& keys) {
  for (const Key& key : keys) {
    Verdict verdict = key.required && key.value.print().kind == Kind::kNull
                          ? Problem{.cause = "is required"}
                          : key.value.check();
    if (verdict) return Under(key.name, std::move(verdict));
  }
  return {};
}

Yaml PrintSection(const std::vector<Key>& keys) {
  Yaml map{.kind = Kind::kMap};
  for (const Key& key : keys) {
    Yaml child = key.value.print();
    if (child.kind != Kind::kNull) map.Add(key.name, std::move(child));
  }
  return map;
}

absl::StatusOr<std::string> NonEmpty(const std::string& text) {
  if (text.empty()) return Invalid("is empty; give a value or remove the key");
  return text;
}

}  // namespace

Verdict ToVerdict(const absl::Status& status) {
  if (status.ok()) return {};
  return Problem{.cause = std::string(status.message())};
}

Verdict Under(const std::string& key, Verdict verdict) {
  if (verdict) verdict->path.insert(verdict->path.begin(), key);
  return verdict;
}

Verdict Expect(Kind kind, const Yaml& yaml) {
  if (yaml.kind == kind ||
      (yaml.kind == Kind::kNull && kind != Kind::kScalar)) {
    return {};
  }
  if (yaml.kind == Kind::kNull) return ToVerdict(NonEmpty("").status());
  const auto describe = [](Kind what) {
    return what == Kind::kMap    ? "a map of keys"
           : what == Kind::kList ? "a list"
                                 : "a single value";
  };
  return Problem{.cause = absl::StrCat("must be ", describe(kind), ", not ",
                                       yaml.kind == Kind::kScalar
                                           ? Quote(yaml.text)
                                           : describe(yaml.kind))};
}

Binding Binding::Check(std::function<Verdict()> rule) && {
  check = [earlier = std::move(check), rule = std::move(rule)] {
    Verdict verdict = earlier();
    return verdict ? verdict : rule();
  };
  return std::move(*this);
}

Binding Binding::Live() && {
  live = true;
  return std::move(*this);
}

Binding Binding::Growing() && {
  growing = true;
  return std::move(*this);
}

Binding Section(std::vector<Key> keys) {
  const auto shared = std::make_shared<const std::vector<Key>>(keys);
  return {.kind = "section",
          .read = [=](const Yaml& yaml) { return ReadSection(*shared, yaml); },
          .check = [=] { return CheckSection(*shared); },
          .print = [=] { return PrintSection(*shared); },
          .keys = std::move(keys)};
}

Binding Text(std::string* field, TextRule rule) {
  Binding binding = Scalar("text", field, NonEmpty, std::identity());
  binding.print = [=] {
    return field->empty() ? Yaml() : Yaml::Scalar(*field);
  };
  return std::move(binding).Check([field, rule = std::move(rule)] {
    return field->empty() || !rule ? Verdict() : ToVerdict(rule(*field));
  });
}

Binding Secret(std::string* field, TextRule rule) {
  Binding binding = Text(field, std::move(rule));
  binding.print = [field] {
    if (field->empty()) return Yaml();
    return Yaml{.kind = Kind::kScalar, .text = kHidden, .secret = *field};
  };
  return binding;
}

std::string Absolute(const Yaml& yaml, const std::string& path) {
  return std::filesystem::path(yaml.folder) / path;
}

Binding Path(std::string* field, TextRule rule) {
  Binding binding = Text(field, std::move(rule));
  binding.kind = "path";
  binding.read = [field, read = binding.read](const Yaml& yaml) -> Verdict {
    if (Verdict wrong = read(yaml)) return wrong;
    if (absl::StartsWith(*field, "~")) {
      return Problem{.cause =
                         Quote(*field) + ": ~ is not expanded; write ${HOME}"};
    }
    *field = Absolute(yaml, *field);
    return {};
  };
  return binding;
}

Binding TextList(std::vector<std::string>* field, TextRule rule) {
  const auto print = [field] {
    Yaml list{.kind = Kind::kList};
    for (const std::string& item : *field) list.Add("", Yaml::Scalar(item));
    return list;
  };
  return {
      .kind = "list",
      .read = [field](const Yaml& yaml) -> Verdict {
        field->clear();
        if (yaml.expanded) {
          for (const absl::string_view item : absl::StrSplit(yaml.text, ',')) {
            field->emplace_back(absl::StripAsciiWhitespace(item));
          }
          return yaml.text.empty() ? ToVerdict(NonEmpty("").status())
                                   : Verdict();
        }
        if (yaml.kind == Kind::kScalar) {
          return Text(&field->emplace_back()).read(yaml);
        }
        if (Verdict wrong = Expect(Kind::kList, yaml)) return wrong;
        for (const Yaml& item : yaml.children) {
          Verdict verdict = Text(&field->emplace_back()).read(item);
          if (verdict) return Under(item.key, std::move(verdict));
        }
        return {};
      },
      .check = [print, rule = std::move(rule)]() -> Verdict {
        std::set<std::string> seen;
        for (const Yaml& item : print().children) {
          const absl::Status status =
              seen.insert(item.text).second
                  ? rule(item.text)
                  : Invalid(Quote(item.text), " is listed twice");
          if (!status.ok()) return Under(item.key, ToVerdict(status));
        }
        return {};
      },
      .print = print};
}

Binding Flag(bool* field) {
  return Scalar("boolean", field, ParseBool,
                [](bool value) { return value ? "true" : "false"; });
}

Binding Number(double* field, double min, double max) {
  const auto format = [](double value) { return absl::StrCat(value); };
  return Bounded<double>(
      Scalar("number", field, ParseNumber, format), [field] { return *field; },
      min, max, format);
}

Binding Time(Duration* field, Duration min, Duration max) {
  const auto parse = [](const std::string& text) {
    return absl::EqualsIgnoreCase(text, "never") ? kForever
                                                 : ParseDuration(text);
  };
  const auto format = [](Duration value) {
    return value == kForever ? "never" : FormatDuration(value);
  };
  return Bounded<Duration>(
      Scalar("duration", field, parse, format), [field] { return *field; }, min,
      max, format);
}

Binding Whole(std::function<int64_t()> get, std::function<void(int64_t)> set,
              int64_t min, int64_t max, bool bytes) {
  const auto format = [bytes](int64_t value) {
    return bytes ? FormatSize(value) : absl::StrCat(value);
  };
  // The range is checked on reading too, since the field may be narrow.
  const auto read = [=, set = std::move(set)](const Yaml& yaml) {
    int64_t value = 0;
    Verdict verdict =
        Scalar("", &value, bytes ? ParseSize : ParseInteger, format).read(yaml);
    if (!verdict) verdict = InRange(value, min, max, format);
    if (!verdict) set(value);
    return verdict;
  };
  return Bounded({.kind = bytes ? "size" : "integer",
                  .read = read,
                  .print = [=] { return Yaml::Scalar(format(get())); }},
                 get, min, max, format);
}

void ForEachKey(
    const Binding& binding,
    const std::function<void(const std::string& path, const Key&)>& visit) {
  for (const Key& key : binding.keys) {
    visit(key.name, key);
    ForEachKey(key.value, [&](const std::string& path, const Key& inner) {
      visit(absl::StrCat(key.name, ".", path), inner);
    });
  }
}

}  // namespace troupe::node
