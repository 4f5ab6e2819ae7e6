// Makes each kernel a method of a back end's context.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <tuple>

#include "anne/aknn.hpp"
#include "anne/cosine_similarity.hpp"
#include "anne/fine.hpp"
#include "anne/knn.hpp"
#include "anne/otsu.hpp"
#include "anne/rank.hpp"
#include "bindings/gil.hpp"

namespace anne::bindings {

namespace py = pybind11;

using Address = uintptr_t;
// Address, DType, rows, columns, and the two strides.
using Layout = std::tuple<Address, int32_t, int64_t, int64_t, int64_t, int64_t>;

template <class T>
T* at(Address address) {
  return reinterpret_cast<T*>(address);
}

inline Matrix matrix(const Layout& layout) {
  const auto [address, dtype, rows, columns, row_stride, column_stride] = layout;
  return {at<void>(address), static_cast<DType>(dtype), rows, columns, row_stride, column_stride};
}

template <class Context>
void bind_kernels(py::class_<Context>& backend) {
  const auto bind = [&](const char* name, auto kernel) {
    backend.def(name, kernel, py::call_guard<WithoutGil>());
  };
  bind("aknn", [](const Context& context, Layout features, Address labels, int32_t classes,
                  int64_t judged, Address rows, Address kmin, int32_t kmax, bool include_self,
                  bool balance, Address predicted, Address k, Address radius, Address support) {
    aknn(context,
         {matrix(features), Labels{at<int32_t>(labels), classes}, judged, at<int32_t>(rows),
          at<int32_t>(kmin), kmax, include_self, balance},
         {at<int32_t>(predicted), at<int32_t>(k), at<float>(radius), at<float>(support)});
  });
  bind("knn", [](const Context& context, Layout features, std::optional<Layout> queries, int32_t k,
                 Address similarity, Address index) {
    knn(context, {matrix(features), queries ? std::optional(matrix(*queries)) : std::nullopt, k},
        {at<float>(similarity), at<int64_t>(index)});
  });
  bind("cosine_similarity", [](const Context& context, Layout a, Layout b, Address out) {
    cosine_similarity(context, matrix(a), matrix(b), at<float>(out));
  });
  bind("fine", [](const Context& context, Layout features, int32_t classes, Address members,
                  Address class_start, Address score, Address direction) {
    fine(context, {matrix(features), classes, at<int32_t>(members), at<int32_t>(class_start)},
         {at<float>(score), at<float>(direction)});
  });
  bind("otsu", [](const Context& context, Layout values, Address out) {
    otsu(context, matrix(values), at<OtsuResult>(out));
  });
  bind("rank_signature", [](const Context& context, Layout features, int32_t r, Address out) {
    rank_signature(context, matrix(features), r, at<int64_t>(out));
  });
  bind("rank_match", [](const Context& context, Layout features, int32_t r, Address out) {
    rank_match(context, matrix(features), r, at<bool>(out));
  });
}

}  // namespace anne::bindings
