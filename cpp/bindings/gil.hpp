// Python before 3.14 ends a daemon thread that asks for the GIL during shutdown by unwinding its
// stack. Inside pybind11's guards that aborts the process, so these put the thread to sleep
// instead.
#pragma once

#include <Python.h>

#include <chrono>
#include <thread>

namespace anne::bindings {

// Set while this thread runs a kernel.
inline thread_local PyThreadState* released_state = nullptr;

inline void release_gil() { released_state = PyEval_SaveThread(); }

inline void take_gil() {
  try {
    PyEval_RestoreThread(released_state);
  } catch (...) {
    while (true) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

struct WithoutGil {
  WithoutGil() { release_gil(); }
  ~WithoutGil() { take_gil(); }
};

// For a kernel's calls back into Python, which come on the thread that called it.
struct WithGil {
  WithGil() { take_gil(); }
  ~WithGil() { release_gil(); }
};

}  // namespace anne::bindings
