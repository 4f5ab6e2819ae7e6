// driver ROWS COLUMNS DTYPE K: reads features from standard input, and writes the instruction set's
// name and then the arrays that test_native.py checks. Row i has the label i % 3.
#include <anne/aknn.hpp>
#include <anne/cosine_similarity.hpp>
#include <anne/fine.hpp>
#include <anne/knn.hpp>
#include <cstdio>
#include <iostream>
#include <iterator>

template <class... Arrays>
void write(const Arrays&... arrays) {
  (std::fwrite(arrays.data(), sizeof arrays[0], arrays.size(), stdout), ...);
}

int main(int argc, char** argv) {
  if (argc != 5) return 2;
  const int n = std::stoi(argv[1]), d = std::stoi(argv[2]), k = std::stoi(argv[4]);
  const std::vector<char> bytes(std::istreambuf_iterator<char>(std::cin), {});
  const anne::Matrix features{bytes.data(), static_cast<anne::DType>(std::stoi(argv[3])), n, d, d};
  const anne::CpuContext cpu;

  std::vector<int32_t> labels, rows, kmin(n, k), members, class_start;
  for (int i = 0; i < n; ++i) labels.push_back(i % 3), rows.push_back(i);
  for (int label = 0; label <= 3; ++label) {
    class_start.push_back(static_cast<int32_t>(members.size()));
    for (int i = label; label < 3 && i < n; i += 3) members.push_back(i);
  }

  std::vector<int32_t> predicted(n), voters(n);
  std::vector<int64_t> index(n * k);
  std::vector<float> radius(n), support(n), similarity(n * k), dense(n * n), score(n),
      direction(3 * d);
  anne::aknn(cpu, {features, {labels.data(), 3}, n, rows.data(), kmin.data()},
             {predicted.data(), voters.data(), radius.data(), support.data()});
  anne::knn(cpu, {features, std::nullopt, k}, {similarity.data(), index.data()});
  anne::cosine_similarity(cpu, features, features, dense.data());
  anne::fine(cpu, {features, 3, members.data(), class_start.data()},
             {score.data(), direction.data()});

  std::puts(anne::simd_name(cpu.simd).c_str());
  write(predicted, voters, radius, support, similarity, index, dense, score, direction);
}
