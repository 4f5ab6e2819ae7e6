add_library(harness STATIC harness.cpp input.cpp peak.cpp)
target_link_libraries(harness PUBLIC anne benchmark::benchmark)

foreach(kernel aknn cosine_similarity fine knn otsu rank_match rank_signature)
  add_executable(bench_${kernel} ${kernel}.cpp)
  target_link_libraries(bench_${kernel} PRIVATE harness)
endforeach()
