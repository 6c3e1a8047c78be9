// The types of replicated data. An object of one is a window on this node's
// replica: it copies nothing, and is valid only inside the function that
// Replicated::Update or Read hands it to. A method throws, which undoes the
// whole update, if it is given bad input or changes what is only being read.
#ifndef TROUPE_CLUSTER_DATA_TYPES_H_
#define TROUPE_CLUSTER_DATA_TYPES_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace troupe {
namespace data {

class Editor;

// A value, or a member of one, with no type.
class Place {
 public:
  explicit Place(Editor& editor) : editor_(&editor) {}

  Place Child(std::string_view key) const;
  // The keys of the children that start with `prefix`, sorted.
  std::vector<std::string> Keys(std::string_view prefix = {}) const;
  size_t size() const;

  bool Exists() const;
  // Makes it exist, even against a concurrent Clear.
  void Mark() const;
  void Clear() const;

  int64_t Count() const;
  void Add(int64_t amount) const;

  std::optional<std::string> Get() const;
  void Set(std::string_view value) const;

 private:
  Editor* editor_;
  std::string path_;
};

}  // namespace data

// A counter that only grows.
class GCounter {
 public:
  using Value = int64_t;
  static std::string TypeName() { return "GCounter"; }
  explicit GCounter(data::Place place) : place_(std::move(place)) {}

  Value value() const { return place_.Count(); }
  // `amount` must not be negative.
  void Increment(int64_t amount = 1);

 private:
  data::Place place_;
};

// A counter that goes both ways.
class PNCounter {
 public:
  using Value = int64_t;
  static std::string TypeName() { return "PNCounter"; }
  explicit PNCounter(data::Place place) : place_(std::move(place)) {}

  Value value() const { return place_.Count(); }
  void Increment(int64_t amount = 1) { place_.Add(amount); }
  void Decrement(int64_t amount = 1);

 private:
  data::Place place_;
};

// Starts off, and once on stays on.
class Flag {
 public:
  using Value = bool;
  static std::string TypeName() { return "Flag"; }
  explicit Flag(data::Place place) : on_(place.Child("")) {}

  Value value() const { return on_.Exists(); }
  void SwitchOn() {
    if (!value()) on_.Mark();
  }

 private:
  data::Place on_;
};

// One string. A write replaces those that its node has seen; of concurrent
// ones, that with the latest clock wins.
class LWWRegister {
 public:
  using Value = std::string;
  static std::string TypeName() { return "LWWRegister"; }
  explicit LWWRegister(data::Place place) : place_(std::move(place)) {}

  // Empty until it is set.
  Value value() const { return place_.Get().value_or(""); }
  void Set(std::string_view value) { place_.Set(value); }

 private:
  data::Place place_;
};

// What sets and maps have in common.
class DataCollection {
 public:
  explicit DataCollection(data::Place place) : place_(std::move(place)) {}

  bool Contains(std::string_view key) const {
    return place_.Child(key).Exists();
  }
  // The elements or keys that start with `prefix`, sorted.
  std::vector<std::string> Keys(std::string_view prefix = {}) const {
    return place_.Keys(prefix);
  }
  // Takes constant time, but inside an ORMap it counts.
  size_t size() const { return place_.size(); }

 protected:
  data::Place place_;
};

// A set of strings that only grows.
class GSet : public DataCollection {
 public:
  using Value = std::set<std::string>;
  static std::string TypeName() { return "GSet"; }
  using DataCollection::DataCollection;

  Value value() const;
  void Add(std::string_view element) {
    if (!Contains(element)) place_.Child(element).Mark();
  }
};

// A set of strings. A removal undoes only the additions that its node has seen,
// so a concurrent addition wins.
class ORSet : public DataCollection {
 public:
  using Value = GSet::Value;
  static std::string TypeName() { return "ORSet"; }
  using DataCollection::DataCollection;

  Value value() const { return GSet(place_).value(); }
  void Add(std::string_view element) { place_.Child(element).Mark(); }
  void Remove(std::string_view element) { place_.Child(element).Clear(); }
};

// Keys as in an ORSet, each with a string as in an LWWRegister.
class LWWMap : public DataCollection {
 public:
  using Value = std::map<std::string, std::string>;
  static std::string TypeName() { return "LWWMap"; }
  using DataCollection::DataCollection;

  Value value() const;
  std::optional<std::string> Get(std::string_view key) const {
    return place_.Child(key).Get();
  }
  void Set(std::string_view key, std::string_view value) {
    place_.Child(key).Set(value);
  }
  void Remove(std::string_view key) { place_.Child(key).Clear(); }
};

// Keys as in an ORSet, each with a value of the type V, which may be any here.
// A removal takes out what its node has seen of the value.
template <class V>
class ORMap : public DataCollection {
 public:
  using Value = std::map<std::string, typename V::Value>;
  static std::string TypeName() { return "ORMap<" + V::TypeName() + ">"; }
  using DataCollection::DataCollection;

  Value value() const {
    Value map;
    for (const std::string& key : Keys())
      map.emplace_hint(map.end(), key, At(key).value());
    return map;
  }
  // For reading. The value of an absent key is empty.
  V At(std::string_view key) const { return V(place_.Child(key)); }
  // For changing. It adds the key.
  V operator[](std::string_view key) {
    const data::Place child = place_.Child(key);
    child.Mark();
    return V(child);
  }
  void Remove(std::string_view key) { place_.Child(key).Clear(); }
};

}  // namespace troupe

#endif  // TROUPE_CLUSTER_DATA_TYPES_H_
