cmake_minimum_required(VERSION 3.24)

file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")

include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  unset(CMAKE_CXX_COMPILER CACHE)
  message(FATAL_ERROR "anne needs a C++20 compiler. Install g++ (apt install g++, or "
                      "dnf install gcc-c++), or on macOS run xcode-select --install.")
endif()
project(anne VERSION ${version} LANGUAGES CXX)

option(ANNE_PYTHON "Build the Python module" ON)
option(ANNE_WERROR "Treat compiler warnings as errors" OFF)
option(ANNE_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${ANNE_WERROR})
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow>")
if(ANNE_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${sanitizers};-g1;-O1;-D_GLIBCXX_ASSERTIONS>")
  add_link_options(${sanitizers})
endif()

include(third_party/dependencies.cmake)
add_subdirectory(cpp)
