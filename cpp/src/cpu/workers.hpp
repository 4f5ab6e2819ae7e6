#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>

#include "anne/context.hpp"

namespace anne::cpu {

// Runs loops on threads that live for one loop only, so that there is no pool for a fork to break.
class Workers {
 public:
  explicit Workers(const CpuContext& context) : context_(context) {}

  int count() const { return context_.threads; }

  // Calls run(task, worker) for each task, handed out in order to whichever worker is free.
  // The first exception stops the loop and is rethrown.
  void for_each(int64_t tasks, const std::function<void(int64_t, int)>& run);

  // Calls run(begin, end, worker) for consecutive ranges of at most `grain` items.
  void for_ranges(int64_t items, int64_t grain,
                  const std::function<void(int64_t, int64_t, int)>& run);

  // The next loop takes the call's progress up to this share.
  void advance_to(double share) { goal_ = share; }

  // Throws if the loop is being stopped. A long task calls it now and then.
  void check(int worker);

 private:
  const CpuContext& context_;
  double done_ = 0, goal_ = 0;
  int64_t tasks_ = 0;
  std::atomic<int64_t> next_task_ = 0;
  std::atomic<bool> stopping_ = false;
  std::chrono::steady_clock::time_point last_poll_ = std::chrono::steady_clock::now();
};

// A number of rows that is worth a task where each costs about `columns` operations.
inline int64_t rows_per_task(int64_t columns) { return 1 + (1 << 17) / (columns + 16); }

}  // namespace anne::cpu
