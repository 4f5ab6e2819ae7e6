#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace anne {

[[noreturn]] inline void throw_not_finite(const std::string& argument, int64_t row) {
  throw std::invalid_argument(argument + " holds NaN or infinity, first in row " +
                              std::to_string(row));
}

[[noreturn]] inline void throw_outside_unit_interval(int64_t row) {
  throw std::invalid_argument("values must lie in [0, 1], with no NaN or infinity; row " +
                              std::to_string(row) + " is the first that does not");
}

}  // namespace anne
