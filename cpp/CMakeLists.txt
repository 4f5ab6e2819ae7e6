add_library(anne STATIC
  src/cpu/aknn.cpp
  src/cpu/cosine_similarity.cpp
  src/cpu/fine.cpp
  src/cpu/knn.cpp
  src/cpu/otsu.cpp
  src/cpu/rank.cpp
  src/cpu/rows.cpp
  src/cpu/workers.cpp
  src/cpu/engine/centres.cpp
  src/cpu/engine/codes.cpp
  src/cpu/engine/neighbours.cpp
  src/cpu/engine/screener.cpp
  src/cpu/engine/search.cpp
  src/cpu/engine/sweep_batches.cpp
  src/cpu/engine/sweep_symmetric.cpp
  src/cpu/simd/dispatch.cpp
  src/cpu/simd/scalar.cpp)
target_include_directories(anne PUBLIC include PRIVATE src)
target_link_libraries(anne PUBLIC Threads::Threads)

# Only these files may use the wider instructions; dispatch.cpp asks the CPU before calling them.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(anne PRIVATE src/cpu/simd/avx2.cpp src/cpu/simd/avx512.cpp)
  target_compile_definitions(anne PRIVATE ANNE_X86)
  set(avx2 -mavx2 -mfma -mf16c)
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni)
  set_source_files_properties(src/cpu/simd/avx2.cpp PROPERTIES COMPILE_OPTIONS "${avx2}")
  set_source_files_properties(src/cpu/simd/avx512.cpp PROPERTIES COMPILE_OPTIONS "${avx512}")
endif()

set(cuda_sources aknn cosine_similarity fine knn otsu probe rank rows engine/codes engine/search
                 engine/tiles)
list(TRANSFORM cuda_sources REPLACE "(.+)" "${CMAKE_CURRENT_SOURCE_DIR}/src/cuda/\\1.cu")
set(ANNE_CUDA_SOURCES ${cuda_sources} PARENT_SCOPE)
if(ANNE_CUDA_TARGETS)
  target_sources(anne PRIVATE ${cuda_sources})
  target_compile_definitions(anne PUBLIC ANNE_CUDA_TARGETS="${ANNE_CUDA_TARGETS}")
  target_link_libraries(anne PUBLIC CUDA::cudart_static)
  # A spill in a tile kernel is a warning, and so an error in CI.
  set_source_files_properties(src/cuda/engine/tiles.cu src/cuda/cosine_similarity.cu PROPERTIES
                              COMPILE_OPTIONS "-Xptxas=-warn-spills,-warn-lmem-usage")
  target_compile_options(anne PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-lineinfo;--threads=2>")
endif()

if(ANNE_PYTHON)
  pybind11_add_module(_native NO_EXTRAS bindings/module.cpp)
  target_include_directories(_native PRIVATE .)
  target_link_libraries(_native PRIVATE anne)
  target_compile_definitions(_native PRIVATE ANNE_VERSION="${PROJECT_VERSION}")
  if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    # Our CUDA runtime must not stand in for torch's, nor torch's for ours.
    target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)
  endif()
  install(TARGETS _native LIBRARY DESTINATION anne_core)
endif()
