# Links oneDNN's own objects and the adapter into a libdnnl whose matmul kernels come from ngenrs.
# ONEDNN_BUILD is a folder that CMake has configured for oneDNN 3.12.2 with Ninja. Nothing in it is changed.

cmake_minimum_required(VERSION 3.21)
project(onednn_on_ngenrs LANGUAGES CXX)

find_package(ngenrs REQUIRED)
set(ONEDNN_BUILD "" CACHE PATH "oneDNN's build folder")
load_cache("${ONEDNN_BUILD}" READ_WITH_PREFIX stock_ DNNL_ENABLE_PRIMITIVE DNNL_GPU_RUNTIME)
if(NOT stock_DNNL_GPU_RUNTIME STREQUAL OCL)
    message(FATAL_ERROR "oneDNN's GPU runtime is '${stock_DNNL_GPU_RUNTIME}', but the adapter needs OCL")
endif()

# The adapter is compiled as the list that it replaces is, and linked with what the stock library has.
file(READ "${ONEDNN_BUILD}/build.ninja" rules)
function(rule_of output variable)
    string(FIND "${rules}" "\nbuild ${output}:" start)
    if(start LESS 0)
        message(FATAL_ERROR "${ONEDNN_BUILD} is not a build of oneDNN 3.12 as a shared library: it lacks ${output}")
    endif()
    string(SUBSTRING "${rules}" ${start} -1 rest)
    string(FIND "${rest}" "\n\n" length)
    string(SUBSTRING "${rest}" 0 ${length} rule)
    set(${variable} "${rule}" PARENT_SCOPE)
endfunction()
function(words_of rule name variable)
    string(REGEX MATCH "\n  ${name} = ([^\n]*)" line "${rule}")
    separate_arguments(words UNIX_COMMAND "${CMAKE_MATCH_1}")
    set(${variable} ${${variable}} ${words} PARENT_SCOPE)
endfunction()

rule_of(src/gpu/CMakeFiles/dnnl_gpu.dir/gpu_matmul_list.cpp.o compile)
foreach(name DEFINES FLAGS INCLUDES)
    words_of("${compile}" ${name} compile_options)
endforeach()
list(FILTER compile_options EXCLUDE REGEX "^-std=")
list(TRANSFORM compile_options REPLACE "^-I" "-isystem")
rule_of(src/libdnnl.so.3.12 link)
words_of("${link}" LINK_FLAGS link_options)
words_of("${link}" LINK_LIBRARIES libraries)
string(REGEX MATCHALL "src/[^ \n]+\\.o" objects "${link}")

add_library(adapter OBJECT lists.cpp matmul.cpp translate.cpp)
target_compile_features(adapter PRIVATE cxx_std_17)
target_compile_options(adapter PRIVATE ${compile_options} -Wextra -Werror)
target_link_libraries(adapter PUBLIC ngenrs::ngenrs)

list(FILTER objects EXCLUDE REGEX "/gpu_matmul_list\\.cpp")
if(stock_DNNL_ENABLE_PRIMITIVE MATCHES "ALL|INNER_PRODUCT|RNN")
    target_compile_definitions(adapter PRIVATE KEEPS_GEMMSTONE)
else()
    # gemmstone's generator, selector and catalog, and all that calls them. The reorders need its IR, and that and the
    # engine need a few pieces of the generator.
    set(gemmstone gpu_gemm_list gpu_sdpa_list "dir/gemm/jit[._]" "dir/matmul/gemm[.]" "dir/sdpa/(micro|configs)"
        "dir/(gen_kernel|pd[.]|selector/)" "dir/generator/(pieces/|generator|strategy|microkernel_)")
    list(JOIN gemmstone "|" pattern)
    set(pieces ${objects})
    list(FILTER pieces INCLUDE REGEX "dir/generator/pieces/(copy_plan|bfn|ngen_object_helpers)")
    list(FILTER objects EXCLUDE REGEX "${pattern}")
    list(APPEND objects ${pieces})
endif()

# The script builds those that the folder lacks.
list(JOIN objects "\n" lines)
file(WRITE "${PROJECT_BINARY_DIR}/objects.txt" "${lines}\n")
list(TRANSFORM objects PREPEND "${ONEDNN_BUILD}/")
set_source_files_properties(${objects} PROPERTIES EXTERNAL_OBJECT ON GENERATED ON)

add_library(dnnl SHARED ${objects})
target_link_options(dnnl PRIVATE ${link_options} -fopenmp -Wl,--no-undefined)
target_link_libraries(dnnl PRIVATE adapter ${libraries})
set_target_properties(dnnl PROPERTIES VERSION 3.12 SOVERSION 3 LIBRARY_OUTPUT_DIRECTORY lib)
