#pragma once

#include <string>
#include <vector>

#include "anne/matrix.hpp"

namespace anne::bench {

struct Input {
  std::vector<char> bytes;
  Matrix layout;  // all but its data
};

// "ROWSxCOLUMNS" for generated classes, or the path of a 2-D .npy file of floats.
Input read_input(const std::string& argument);

}  // namespace anne::bench
