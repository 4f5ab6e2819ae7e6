// A stack that can be left and resumed.
#pragma once

#include <cstddef>
#include <memory>

#ifndef __x86_64__
#include <ucontext.h>
#endif

// Present when the process runs under AddressSanitizer, which must know the stack in use.
extern "C" {
__attribute__((weak)) void __sanitizer_start_switch_fiber(void**, const void*, size_t);
__attribute__((weak)) void __sanitizer_finish_switch_fiber(void*, const void**, size_t*);
}

#ifdef __x86_64__
// swapcontext makes a system call, which would be nearly all of the emulator's time.
extern "C" void emulator_switch_stack(void** from, void* to);
asm(R"(
  .pushsection .text
emulator_switch_stack:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");
#endif

namespace emulator {

class Fibre {
 public:
  // Stands for the stack that first switches away from it.
  Fibre() = default;

  // `entry` calls arrive() first, and never returns.
  explicit Fibre(void (*entry)()) : stack_(new char[kStackBytes]) {
    // Staggered, so that the tops of the stacks do not all fall in one cache set.
    static size_t made = 0;
    bottom_ = stack_.get();
    size_ = kStackBytes - made++ % 61 * 64;
#ifdef __x86_64__
    auto** top = reinterpret_cast<void**>(stack_.get() + size_);
    top[-1] = nullptr;
    top[-2] = reinterpret_cast<void*>(entry);
    saved_ = top - 8;
#else
    getcontext(&saved_);
    saved_.uc_stack = {stack_.get(), 0, size_};
    makecontext(&saved_, entry, 0);
#endif
  }

  void switch_to(Fibre& next) {
    if (&next == this) return;
    left_ = this;
    void* fake_stack = nullptr;
    if (__sanitizer_start_switch_fiber)
      __sanitizer_start_switch_fiber(&fake_stack, next.bottom_, next.size_);
#ifdef __x86_64__
    emulator_switch_stack(&saved_, next.saved_);
#else
    swapcontext(&saved_, &next.saved_);
#endif
    arrive(fake_stack);
  }

  static void arrive(void* fake_stack = nullptr) {
    if (__sanitizer_finish_switch_fiber)
      __sanitizer_finish_switch_fiber(fake_stack, &left_->bottom_, &left_->size_);
  }

 private:
  static constexpr size_t kStackBytes = 128 << 10;
  static inline Fibre* left_ = nullptr;

  std::unique_ptr<char[]> stack_;
  const void* bottom_ = nullptr;
  size_t size_ = 0;
#ifdef __x86_64__
  void* saved_ = nullptr;
#else
  ucontext_t saved_;
#endif
};

}  // namespace emulator
