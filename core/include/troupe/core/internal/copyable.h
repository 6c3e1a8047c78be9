// Whether a message can be copied. The standard trait says yes for a vector of
// unique_ptr and for a struct that holds one, and the copy then fails to
// compile.
#ifndef TROUPE_CORE_INTERNAL_COPYABLE_H_
#define TROUPE_CORE_INTERNAL_COPYABLE_H_

#include <type_traits>

namespace troupe::internal {

// `depth` ends the search in recursive types.
template <class T, int depth = 4>
constexpr bool Copyable();

struct AnyField {
  template <class Field>
  operator Field() const;  // NOLINT(google-explicit-constructor)
};

template <int depth>
struct UncopyableField {
  template <class Field>
    requires(!Copyable<Field, depth>())
  operator Field() const;  // NOLINT(google-explicit-constructor)
};

// Initialises only fields that take anything, such as std::any.
struct NoField {};

template <class T, class... Fields>
concept StartsWith = requires { T{Fields{}...}; };

template <class T, int depth, class... Before>
constexpr bool FieldsCopyable() {
  if constexpr (sizeof...(Before) == 32 ||
                !StartsWith<T, Before..., AnyField>) {
    return true;
  } else if constexpr (StartsWith<T, Before..., UncopyableField<depth>> &&
                       !StartsWith<T, Before..., NoField>) {
    return false;
  } else {
    return FieldsCopyable<T, depth, Before..., AnyField>();
  }
}

template <class T, int depth>
constexpr bool Copyable() {
  if constexpr (!std::is_copy_constructible_v<T>) {
    return false;
  } else if constexpr (depth == 0 ||
                       std::is_trivially_copy_constructible_v<T>) {
    return true;
  } else if constexpr (requires { typename T::value_type; }) {
    return Copyable<typename T::value_type, depth - 1>();
  } else if constexpr (requires { typename T::second_type; }) {
    return Copyable<typename T::second_type, depth - 1>();
  } else if constexpr (std::is_aggregate_v<T>) {
    return FieldsCopyable<T, depth - 1>();
  } else {
    return true;
  }
}

}  // namespace troupe::internal

#endif  // TROUPE_CORE_INTERNAL_COPYABLE_H_
