#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <numeric>
#include <random>
#include <string_view>
#include <vector>

#include "emulator.hpp"
#include "fibre.hpp"

namespace emulator {

Index thread_index, block_index, block_size;
bool is_sm80;

namespace {

constexpr unsigned kMostThreads = 1024;

enum class Stop { kWarpBarrier, kBlockBarrier, kReturned };

struct Copy {
  void* shared;
  char bytes[16];
  int group;
};

void run_thread();

struct Thread {
  Fibre fibre{run_thread};
  Stop stop = Stop::kReturned;
  Combine combine = nullptr;
  std::vector<Copy> copies;
  int closed_groups = 0;
};

std::mutex one_launch;
Fibre host;
std::vector<Thread> threads;  // a fibre may not move, so all are made at once
Thread* current;
const std::function<void()>* current_kernel;
std::mt19937 shuffler;
std::string_view settings;

// The threads of the warp that is running, in order, and how many have had their turn.
std::vector<unsigned> warp_order;
size_t turn;
void* warp_operands[kLanes];

bool is_set(std::string_view word) { return settings.find(word) != std::string_view::npos; }

std::vector<unsigned> in_order(unsigned first, unsigned count) {
  std::vector<unsigned> order(count);
  std::iota(order.begin(), order.end(), first);
  if (is_set("backward")) std::ranges::reverse(order);
  if (is_set("shuffled")) std::ranges::shuffle(order, shuffler);
  return order;
}

void run_next_lane(Fibre& from) {
  thread_index.x = warp_order[turn++];
  current = &threads[thread_index.x];
  from.switch_to(current->fibre);
}

// Hands over to the next lane. After the last, the warp passes its barrier or the host takes over.
void stop_at(Stop stop, Combine combine = nullptr) {
  Thread& self = *current;
  self.stop = stop;
  self.combine = combine;
  const Thread& first = threads[warp_order[0]];
  if (first.stop != stop || first.combine != combine)
    fail("the lanes of a warp went separate ways");
  if (turn < warp_order.size()) return run_next_lane(self.fibre);
  if (stop != Stop::kWarpBarrier) return self.fibre.switch_to(host);
  if (warp_order.size() != kLanes) fail("a warp operation in a partial warp");
  if (combine) combine(warp_operands);
  turn = 0;
  run_next_lane(self.fibre);
}

void run_thread() {
  Fibre::arrive();
  while (true) {
    (*current_kernel)();
    if (!current->copies.empty()) fail("a thread returned with copies in flight");
    stop_at(Stop::kReturned);
  }
}

void run_block() {
  const unsigned warps = (block_size.x + kLanes - 1) / kLanes;
  for (unsigned returned = 0; returned < warps;) {
    for (unsigned warp : in_order(0, warps)) {
      const unsigned first = warp * kLanes;
      warp_order = in_order(first, std::min<unsigned>(kLanes, block_size.x - first));
      turn = 0;
      run_next_lane(host);
      returned += threads[first].stop == Stop::kReturned;
    }
    if (returned > 0 && returned < warps) fail("only part of a block reached a barrier");
  }
}

}  // namespace

void fail(const char* why) {
  std::fprintf(stderr, "emulator: %s (block %u, thread %u)\n", why, block_index.x, thread_index.x);
  std::abort();
}

bool launch(unsigned blocks, unsigned threads_per_block, const std::function<void()>& kernel) {
  const std::scoped_lock lock(one_launch);
  const char* variable = std::getenv("ANNE_EMULATE");
  settings = variable ? variable : "";
  if (is_set("fail") || blocks == 0 || threads_per_block == 0 || threads_per_block > kMostThreads)
    return false;
  is_sm80 = !is_set("sm75");
  shuffler.seed(blocks);
  if (threads.empty()) threads = std::vector<Thread>(kMostThreads);
  current_kernel = &kernel;
  block_size.x = threads_per_block;
  for (unsigned block : in_order(0, blocks)) {
    block_index.x = block;
    run_block();
  }
  return true;
}

void sync_block() { stop_at(Stop::kBlockBarrier); }

void sync_warp(void* operands, Combine combine) {
  warp_operands[thread_index.x % kLanes] = operands;
  stop_at(Stop::kWarpBarrier, combine);
}

void start_copy(void* shared, const void* global) {
  Copy& copy = current->copies.emplace_back(Copy{shared, {}, current->closed_groups});
  std::memcpy(copy.bytes, global, sizeof copy.bytes);
}

void close_copy_group() { ++current->closed_groups; }

void await_copies(int pending_groups) {
  std::erase_if(current->copies, [&](const Copy& copy) {
    const bool due = copy.group < current->closed_groups - pending_groups;
    if (due) std::memcpy(copy.shared, copy.bytes, sizeof copy.bytes);
    return due;
  });
}

}  // namespace emulator
