#pragma once

#include <cstdint>
#include <memory>
#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace anne::cpu {

// An uninitialised array aligned to cache lines, so that the threads that fill it also fault it in.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(int64_t count) {
    const size_t bytes = static_cast<size_t>(count) * sizeof(T);
    data_.reset(static_cast<T*>(::operator new(bytes, kAlignment)));
#ifdef __linux__
    // Scattered access to a large array is bound by page faults and the TLB.
    constexpr uintptr_t kHugePage = 2 << 20;
    if (bytes < 2 * kHugePage) return;
    const uintptr_t skipped = -reinterpret_cast<uintptr_t>(data()) % kHugePage;
    madvise(reinterpret_cast<char*>(data()) + skipped, bytes - skipped, MADV_HUGEPAGE);
#endif
  }

  T* data() const { return data_.get(); }
  T& operator[](int64_t i) const { return data()[i]; }

 private:
  static constexpr std::align_val_t kAlignment{64};
  struct Free {
    void operator()(T* data) const { ::operator delete(data, kAlignment); }
  };
  std::unique_ptr<T, Free> data_;
};

}  // namespace anne::cpu
