#ifndef TROUPE_CORE_REF_COUNTED_H_
#define TROUPE_CORE_REF_COUNTED_H_

#include <atomic>
#include <cstdint>
#include <utility>

#include "troupe/core/internal/pool.h"

namespace troupe {

// A pooled object that its last reference deletes. It starts with one.
class RefCounted : public internal::Pooled {
 public:
  RefCounted(const RefCounted&) = delete;
  RefCounted& operator=(const RefCounted&) = delete;

  void Retain(uint32_t count = 1) const {
    refs_.fetch_add(count, std::memory_order_relaxed);
  }
  void Release(uint32_t count = 1) const {
    // The holder of every reference races with nobody, and skips the write.
    if (refs_.load(std::memory_order_acquire) == count ||
        refs_.fetch_sub(count, std::memory_order_acq_rel) == count) {
      delete this;
    }
  }

 protected:
  explicit RefCounted(uint32_t refs = 1) : refs_(refs) {}
  virtual ~RefCounted() = default;

 private:
  mutable std::atomic<uint32_t> refs_;
};

// Holds one reference to a RefCounted, or nothing.
template <class T>
class RefPtr {
 public:
  RefPtr() = default;
  // Adds a reference.
  explicit RefPtr(T* object) : object_(object) {
    if (object_ != nullptr) object_->Retain();
  }
  // Takes over a reference that the caller holds.
  static RefPtr Adopt(T* object) {
    RefPtr ptr;
    ptr.object_ = object;
    return ptr;
  }
  RefPtr(const RefPtr& other) : RefPtr(other.object_) {}
  RefPtr(RefPtr&& other) noexcept : object_(other.release()) {}
  template <class U>
  RefPtr(RefPtr<U> other)  // NOLINT(google-explicit-constructor)
      : object_(other.release()) {}
  RefPtr& operator=(RefPtr other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~RefPtr() {
    if (object_ != nullptr) object_->Release();
  }

  T* get() const { return object_; }
  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }
  explicit operator bool() const { return object_ != nullptr; }
  // Hands the reference to the caller.
  T* release() { return std::exchange(object_, nullptr); }

 private:
  T* object_ = nullptr;
};

template <class T, class... Args>
RefPtr<T> MakeRef(Args&&... args) {
  return RefPtr<T>::Adopt(new T(std::forward<Args>(args)...));
}

}  // namespace troupe

#endif  // TROUPE_CORE_REF_COUNTED_H_
