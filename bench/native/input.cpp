#include "input.hpp"

#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <random>
#include <stdexcept>

namespace anne::bench {
namespace {

Input allocate(int64_t rows, int64_t columns, DType dtype, int element_bytes) {
  if (rows < 2 || rows > kMaxRows || columns < 1 || columns > kMaxColumns) {
    throw std::invalid_argument("the size must be 2 to 2^30 rows of 1 to 65,536 columns");
  }
  return {std::vector<char>(rows * columns * element_bytes),
          {nullptr, dtype, rows, columns, columns}};
}

// Ten classes that vary in 32 directions, plus a little noise in all.
Input generate(int64_t rows, int64_t columns) {
  constexpr int kLatent = 32;
  Input input = allocate(rows, columns, DType::kFloat32, sizeof(float));
  std::minstd_rand random;
  std::uniform_real_distribution<float> uniform(-1, 1);
  std::vector<float> directions((kLatent + 10) * columns), row(columns);
  for (float& value : directions) value = uniform(random);
  for (int64_t i = 0; i < rows; ++i) {
    const float* centre = &directions[(kLatent + i % 10) * columns];
    for (int64_t c = 0; c < columns; ++c) row[c] = 2 * centre[c] + uniform(random);
    for (int k = 0; k < kLatent; ++k) {
      const float weight = uniform(random);
      for (int64_t c = 0; c < columns; ++c) row[c] += weight * directions[k * columns + c];
    }
    std::memcpy(&input.bytes[i * columns * sizeof(float)], row.data(), columns * sizeof(float));
  }
  return input;
}

Input load(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string header;
  std::getline(file.seekg(10), header);
  int width = 0;
  int64_t rows = 0, columns = 0;
  char end = 0;
  std::sscanf(header.c_str(),
              "{'descr': '<f%d', 'fortran_order': False, 'shape': (%" SCNd64 ", %" SCNd64 "%c",
              &width, &rows, &columns, &end);
  if (end != ')' || width > 8) {
    throw std::invalid_argument(path +
                                " is neither ROWSxCOLUMNS nor a .npy file of row-major 2-D floats");
  }
  const DType dtype = width == 2 ? DType::kFloat16 : width == 4 ? DType::kFloat32 : DType::kFloat64;
  Input input = allocate(rows, columns, dtype, width);
  if (!file.read(input.bytes.data(), std::ssize(input.bytes))) {
    throw std::invalid_argument(path + " is cut short");
  }
  return input;
}

}  // namespace

Input read_input(const std::string& argument) {
  int64_t rows = 0, columns = 0;
  const bool is_size = !std::filesystem::exists(argument) &&
                       std::sscanf(argument.c_str(), "%" SCNd64 "x%" SCNd64, &rows, &columns) == 2;
  return is_size ? generate(rows, columns) : load(argument);
}

}  // namespace anne::bench
