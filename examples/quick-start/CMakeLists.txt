cmake_minimum_required(VERSION 3.21)
project(quick-start LANGUAGES CXX)

set(NGENRS_GIT_URL "" CACHE STRING "Build ngenrs from this repository, in place of finding an installed one")
set(NGENRS_GIT_TAG main CACHE STRING "The branch, tag or commit of that repository")
set(NGENRS_LIBRARY ngenrs::ngenrs CACHE STRING "ngenrs::ngenrs, which is shared, or ngenrs::static")

if(NGENRS_GIT_URL)
    include(FetchContent)
    FetchContent_Declare(ngenrs GIT_REPOSITORY "${NGENRS_GIT_URL}" GIT_TAG "${NGENRS_GIT_TAG}")
    FetchContent_MakeAvailable(ngenrs)
else()
    find_package(ngenrs REQUIRED)
endif()

add_executable(quick-start main.cpp)
target_compile_features(quick-start PRIVATE cxx_std_17)
target_link_libraries(quick-start PRIVATE ${NGENRS_LIBRARY})
