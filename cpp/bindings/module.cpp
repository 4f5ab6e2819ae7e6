// anne_core._native: turns addresses into pointers. The Python side has checked every argument,
// and keeps the arrays alive.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "bindings/kernels.hpp"

namespace anne::bindings {
namespace {

CpuContext make_cpu_context(int threads, bool interruptible) {
  CpuContext context{.threads = threads};
  if (interruptible) {
    context.poll = [] {
      const py::gil_scoped_acquire gil;
      if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    };
  }
  return context;
}

std::vector<std::string> available_simd_names() {
  std::vector<std::string> names;
  for (Simd simd : available_simd()) names.push_back(simd_name(simd));
  return names;
}

}  // namespace

PYBIND11_MODULE(_native, module) {
  module.attr("version") = ANNE_VERSION;
  module.attr("max_rows") = kMaxRows;
  module.attr("max_columns") = kMaxColumns;
  module.def("simd", [] { return simd_name(default_simd()); });
  module.def("available_simd", available_simd_names);
  module.def("available_cores", available_cores);

  py::class_<CpuContext> cpu(module, "Cpu");
  cpu.def(py::init(&make_cpu_context));
  bind_kernels(cpu);
}

}  // namespace anne::bindings
