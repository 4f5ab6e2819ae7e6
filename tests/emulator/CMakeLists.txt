# Compiles the real .cu sources as C++, against stand-ins for <cuda_runtime.h> and cuda/ptx.cuh.
if(ANNE_CUDA_TARGETS)
  message(FATAL_ERROR "ANNE_EMULATE_CUDA needs ANNE_CUDA=OFF")
endif()

set_source_files_properties(${ANNE_CUDA_SOURCES} PROPERTIES
                            LANGUAGE CXX COMPILE_OPTIONS -Wno-unknown-pragmas)
# These two stand for hardware, and are too hot to instrument.
set_source_files_properties(scheduler.cpp warp.cpp PROPERTIES
                            COMPILE_OPTIONS "-fno-sanitize=all;-U_GLIBCXX_ASSERTIONS;-O2")
add_library(anne_emulated STATIC ${ANNE_CUDA_SOURCES} scheduler.cpp warp.cpp)
target_include_directories(anne_emulated PRIVATE include ${PROJECT_SOURCE_DIR}/cpp/src)
target_link_libraries(anne_emulated PUBLIC anne)
target_compile_definitions(anne_emulated PUBLIC ANNE_CUDA_TARGETS="emulator")
target_link_libraries(_native PRIVATE anne_emulated)
