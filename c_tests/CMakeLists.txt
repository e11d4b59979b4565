# The C and C++ tests. Those that need OpenCL's headers or Intel's driver fail in CI without them, and are skipped by
# name elsewhere.

set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 17)
add_compile_options(-Wall -Wextra -Wpedantic -Werror)
# The sanitizers see all of the library's allocations, and its calls to memcpy and the like.
if(NGENRS_SANITIZE)
    add_compile_options(-fsanitize=address -g1)
    add_link_options(-fsanitize=address)
endif()

function(test_program source)
    cmake_path(GET source STEM name)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE ngenrs::ngenrs ${ARGN})
endfunction()

function(skipped name reason)
    add_test(NAME ${name} COMMAND sh -c "echo '${reason}'; test -z \"$CI\" && exit 77")
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

test_program(bad_input.c)
test_program(descriptors.c)
test_program(falls_back.c)
test_program(gemm_cases.c m)
test_program(mirror.cpp)
test_program(mirror_quantized.cpp)
test_program(post_ops.c)
test_program(quantized.c)
test_program(systolic.cpp)
find_package(Threads REQUIRED)
test_program(tuning.c)
test_program(threads.c Threads::Threads)
target_compile_definitions(descriptors PRIVATE PACKAGE_VERSION="${PROJECT_VERSION}")
target_compile_options(gemm_cases PRIVATE -O2)

# A benchmark, built here so that it cannot rot.
add_executable(overhead ../examples/overhead/main.cpp)
target_link_libraries(overhead PRIVATE ngenrs::ngenrs)
target_compile_options(overhead PRIVATE -O2)

foreach(name bad_input descriptors mirror mirror_quantized post_ops quantized)
    add_test(NAME ${name} COMMAND ${name})
endforeach()
add_test(NAME migrating_names COMMAND "${PROJECT_SOURCE_DIR}/scripts/check-names.py" "${CMAKE_CXX_COMPILER}")
add_test(NAME systolic COMMAND systolic)
add_executable(packing ../examples/packing/main.cpp)
target_link_libraries(packing PRIVATE ngenrs::ngenrs)
add_test(NAME packing_on_xehpg COMMAND packing sim:xehpg)
add_test(NAME packing_on_xe2 COMMAND packing sim:xe2)
# It asks for more memory than there is.
set_tests_properties(bad_input PROPERTIES ENVIRONMENT ASAN_OPTIONS=allocator_may_return_null=1)
add_test(NAME threads COMMAND threads sim:xe2)
add_test(NAME tuning COMMAND tuning sim:xe2 simulator.tuning)
add_test(NAME cases_on_xehpc COMMAND gemm_cases sim:xehpc 336 1)
add_test(NAME cases_on_xe2 COMMAND gemm_cases sim:xe2 336 2)

# Users' own kernels. Each example runs on every generation that has what it needs.
foreach(name asm_errors injectors ngen_syntax)
    test_program(${name}.cpp)
    add_test(NAME ${name} COMMAND ${name})
endforeach()
set(products_with_dpas xe_hp_sdv dg2 pvc bmg ptl nvl-p cri)
set(products skl icllp tgllp mtl ${products_with_dpas})
foreach(source debug_memory.cpp copy.c copy.cpp reduce.c reduce.cpp dpas.c dpas.cpp)
    string(REPLACE . _ name ${source})
    add_executable(${name} ../examples/assembler/${source})
    target_link_libraries(${name} PRIVATE ngenrs::ngenrs)
    foreach(product IN LISTS products)
        if(NOT name MATCHES dpas OR product IN_LIST products_with_dpas)
            add_test(NAME ${name}_on_${product} COMMAND ${name} sim:${product})
        endif()
    endforeach()
endforeach()

include(ir.cmake)
include(production.cmake)

# A file that cannot be loaded hides the machine's own library. A program that needed it would not even start.
file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/no-opencl/libOpenCL.so.1" "")
add_test(NAME no_opencl COMMAND falls_back)
set_tests_properties(no_opencl PROPERTIES ENVIRONMENT "LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}/no-opencl")

set(tools "${PROJECT_SOURCE_DIR}/target/tools")
if(DEFINED ENV{NGENRS_TOOLS})
    set(tools "$ENV{NGENRS_TOOLS}")
endif()
find_path(NGENRS_OPENCL_HEADERS CL/cl.h PATHS "${tools}/root/usr/include")
find_program(NGENRS_INTEL_DRIVER with-intel-driver PATHS "${tools}/bin" NO_DEFAULT_PATH)
find_library(NGENRS_OPENCL_LOADER libOpenCL.so.1 PATHS "${tools}/root/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}")

if(NOT NGENRS_OPENCL_HEADERS)
    skipped(opencl "the OpenCL headers are missing: run scripts/get-tools, then cmake")
    return()
endif()
add_library(opencl_headers INTERFACE)
target_include_directories(opencl_headers SYSTEM INTERFACE "${NGENRS_OPENCL_HEADERS}")
target_compile_definitions(opencl_headers INTERFACE CL_TARGET_OPENCL_VERSION=300 CL_USE_DEPRECATED_OPENCL_1_2_APIS)

add_library(mock_opencl SHARED mock_opencl.c)
target_link_libraries(mock_opencl PUBLIC opencl_headers)
target_compile_options(mock_opencl PRIVATE -O2 -Wno-unused-parameter)
set_target_properties(mock_opencl PROPERTIES OUTPUT_NAME OpenCL SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY mock)
test_program(mock_hopper.c mock_opencl)
add_test(NAME mock_hopper COMMAND mock_hopper)
add_test(NAME mock_refusals COMMAND falls_back
    "'Mock CPU' is not supported: it is not a GPU"
    "'Mock Radeon' is not supported: its vendor is 0x1002"
    "'Mock Broadwell' is not supported: its IP version is 8.0.0"
    "'Mock A100' is not supported: its compute capability is 8.0")
set(mock_path "LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}/mock")
set_tests_properties(mock_hopper PROPERTIES ENVIRONMENT "${mock_path};MOCK_H100=1")
set_tests_properties(mock_refusals PROPERTIES ENVIRONMENT "${mock_path}")

test_program(driver_failures.c mock_opencl)
test_program(quiet_launches.c mock_opencl)
test_program(first_open.c mock_opencl Threads::Threads)
# A benchmark, built here so that it cannot rot.
add_executable(hosting ../benches/hosting/main.c)
target_link_libraries(hosting PRIVATE ngenrs::ngenrs mock_opencl)
function(mock_test name gpu)
    add_test(NAME ${name} COMMAND ${ARGN})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "${mock_path};MOCK_${gpu}=1")
endfunction()
mock_test(driver_failures BMG driver_failures)
mock_test(first_open BMG first_open)
mock_test(quiet_launches_on_bmg BMG quiet_launches)
mock_test(quiet_launches_on_h100 H100 quiet_launches)
mock_test(soak_on_a_driver BMG soak opencl:4 100000)

if(Python3_FOUND)
    add_custom_command(OUTPUT every_function.inc
        COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/every_function.py"
            "${PROJECT_SOURCE_DIR}/include/ngenrs/ngenrs.h" every_function.inc
        DEPENDS every_function.py header.py valid_arguments.h ../include/ngenrs/ngenrs.h
        VERBATIM)
    test_program(every_function.c mock_opencl)
    target_sources(every_function PRIVATE every_function.inc)
    target_include_directories(every_function PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
    mock_test(every_function_on_the_simulator BMG every_function sim:xe2)
    mock_test(every_function_on_a_driver BMG every_function opencl)
else()
    skipped(every_function "Python is missing")
endif()

if(NOT NGENRS_INTEL_DRIVER OR NOT NGENRS_OPENCL_LOADER)
    skipped(intel_driver "the Intel driver is missing: run scripts/get-tools, then cmake")
    return()
endif()
test_program(callers_opencl.c opencl_headers "${NGENRS_OPENCL_LOADER}")
test_program(host_fit.c opencl_headers "${NGENRS_OPENCL_LOADER}")
# The unpacked loaders need the C library that lies beside them, which with-intel-driver supplies.
target_link_options(callers_opencl PRIVATE -Wl,--allow-shlib-undefined)
target_link_options(host_fit PRIVATE -Wl,--allow-shlib-undefined)

# AddressSanitizer cannot work with the deep binding that the driver asks of dlopen.
set(driver_environment DisableDeepBind=1
    "LSAN_OPTIONS=print_suppressions=0:suppressions='${CMAKE_CURRENT_SOURCE_DIR}/driver_leaks.txt'")
function(driver_test name product program)
    add_test(NAME ${name} COMMAND "${NGENRS_INTEL_DRIVER}" ${product} 2x4x8 $<TARGET_FILE:${program}> ${ARGN})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "${driver_environment}" TIMEOUT 120)
endfunction()

foreach(product pvc bmg lnl)
    driver_test(enqueue_on_${product} ${product} callers_opencl ${product} enqueue)
endforeach()
driver_test(host_fit_enqueues bmg host_fit enqueue)

find_path(NGENRS_LEVEL_ZERO_HEADERS level_zero/ze_api.h PATHS "${tools}/root/usr/include" NO_DEFAULT_PATH)
find_library(NGENRS_LEVEL_ZERO_LOADER ze_loader
    PATHS "${tools}/root/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}" NO_DEFAULT_PATH)
if(NGENRS_LEVEL_ZERO_HEADERS AND NGENRS_LEVEL_ZERO_LOADER)
    test_program(level_zero.c "${NGENRS_LEVEL_ZERO_LOADER}")
    target_include_directories(level_zero SYSTEM PRIVATE "${NGENRS_LEVEL_ZERO_HEADERS}")
    target_link_options(level_zero PRIVATE -Wl,--allow-shlib-undefined)
    cmake_path(REPLACE_FILENAME NGENRS_LEVEL_ZERO_LOADER libze_intel_gpu.so.1 OUTPUT_VARIABLE level_zero_driver)
    list(APPEND driver_environment "ZE_ENABLE_ALT_DRIVERS=${level_zero_driver}")
    foreach(product dg2 mtl pvc bmg lnl ptl)
        driver_test(level_zero_on_${product} ${product} level_zero ${product})
    endforeach()
else()
    skipped(level_zero "Intel's Level Zero driver is missing: run scripts/get-tools, then cmake")
endif()

# The same driver, under the layer that runs its kernels. The first test builds the layer unless NGENRS_LAYER names one.
cmake_path(GET NGENRS_INTEL_DRIVER PARENT_PATH driver_dir)
function(layer_test name product program)
    add_test(NAME ${name} COMMAND "${PROJECT_SOURCE_DIR}/scripts/simulate" ${product} $<TARGET_FILE:${program}> ${ARGN})
    set_tests_properties(${name} PROPERTIES
        ENVIRONMENT "${driver_environment};NGENRS_TOOLS=${driver_dir}/..;CARGO_TARGET_DIR=${cargo_dir}" TIMEOUT 900)
endfunction()

foreach(product pvc bmg)
    layer_test(compute_on_${product} ${product} callers_opencl ${product} compute)
    layer_test(cases_on_${product} ${product} gemm_cases opencl:0 112 3)
endforeach()
layer_test(debug_memory_in_svm bmg debug_memory_cpp opencl:0)
layer_test(host_fit_computes bmg host_fit compute)
layer_test(threads_on_bmg bmg threads opencl:0)
layer_test(tuning_on_bmg bmg tuning opencl:0 bmg.tuning)
