# A project of its own, which uses an installed anne as any C++ program would.
cmake_minimum_required(VERSION 3.24)
project(driver CXX)

find_package(anne 0.1 REQUIRED)
add_executable(driver driver.cpp)
target_link_libraries(driver PRIVATE anne::anne)
