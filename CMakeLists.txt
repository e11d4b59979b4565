# Builds libngenrs with cargo, and installs it with its headers as the package `ngenrs`.

cmake_minimum_required(VERSION 3.21)

file(STRINGS Cargo.toml version_line REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(ngenrs VERSION ${version} DESCRIPTION "A JIT for Intel Xe and NVIDIA Hopper GEMM kernels" LANGUAGES C)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS Cargo.toml include/ngenrs/ngenrs.h)

option(NGENRS_BUILD_CLI "Also build and install the ngenrs command" OFF)
option(NGENRS_BUILD_TESTS "Build the C and C++ tests" ${PROJECT_IS_TOP_LEVEL})
option(NGENRS_SANITIZE "Build the tests with AddressSanitizer and LeakSanitizer" OFF)

include(GNUInstallDirs)
include(cmake/Cargo.cmake)
include(cmake/Libraries.cmake)
include(cmake/Install.cmake)

if(NGENRS_BUILD_TESTS)
    enable_language(CXX)
    enable_testing()
    add_subdirectory(c_tests)
endif()
