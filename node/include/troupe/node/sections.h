#ifndef TROUPE_NODE_SECTIONS_H_
#define TROUPE_NODE_SECTIONS_H_

#include <any>
#include <map>
#include <typeindex>

namespace troupe {

// The settings of features, each a copyable struct that is found by its type:
//
//   config.Section<JournalConfig>().url = "redis://127.0.0.1:6379";
class Sections {
 public:
  // Holds the struct's defaults until it is changed. Adding other sections
  // does not move it.
  template <class T>
  T& Section() {
    std::any& section = sections_[typeid(T)];
    return section.has_value() ? std::any_cast<T&>(section)
                               : section.emplace<T>();
  }

  template <class T>
  const T& Section() const {
    static const T* const defaults = new T();
    const auto found = sections_.find(typeid(T));
    return found == sections_.end() ? *defaults
                                    : std::any_cast<const T&>(found->second);
  }

 private:
  std::map<std::type_index, std::any> sections_;
};

}  // namespace troupe

#endif  // TROUPE_NODE_SECTIONS_H_
