#pragma once

#include <cstring>

#include "common/portable.hpp"

namespace anne {

// An integer that sorts as the value does, with NaN lowest and the two zeros equal.
ANNE_SHARED int64_t rank_key(double value) {
  if (value != value) return INT64_MIN;
  int64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits < 0 ? -(bits & INT64_MAX) : bits;
}

struct Channel {
  int64_t key;
  int32_t index;
};

ANNE_SHARED bool outranks(const Channel& a, const Channel& b) {
  return a.key > b.key || (a.key == b.key && a.index < b.index);
}

}  // namespace anne
