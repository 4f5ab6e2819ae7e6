set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
# So that qemu needs no Arm libraries.
set(CMAKE_EXE_LINKER_FLAGS_INIT -static)
