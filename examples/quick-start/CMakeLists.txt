cmake_minimum_required(VERSION 3.21)
project(quick-start LANGUAGES CXX)

find_package(ngenrs REQUIRED)

add_executable(quick-start main.cpp)
target_compile_features(quick-start PRIVATE cxx_std_17)
target_link_libraries(quick-start PRIVATE ngenrs::ngenrs)
