# What a long-running host relies on, as far as it needs no OpenCL: the ABI, the headers, blobs and unloading.

test_program(blobs.cpp)
add_test(NAME blobs COMMAND blobs)
test_program(soak.c Threads::Threads)
add_test(NAME soak_on_the_simulator COMMAND soak sim:xe2 3200)

add_executable(reload reload.c)
target_include_directories(reload PRIVATE ../include)
target_link_libraries(reload PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
add_test(NAME reload COMMAND reload $<TARGET_FILE:ngenrs>)

find_package(Python3 COMPONENTS Interpreter)
if(Python3_FOUND)
    add_test(NAME abi COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/abi.py"
        $<TARGET_FILE:ngenrs> $<TARGET_FILE:ngenrs_static> "${cargo_dir}/${profile_dir}/libngenrs.so")
else()
    skipped(abi "Python is missing")
endif()

foreach(compiler gcc clang)
    find_program(NGENRS_${compiler} ${compiler})
    if(NOT NGENRS_${compiler})
        skipped(headers_with_${compiler} "${compiler} is missing")
        continue()
    endif()
    set(compile "${NGENRS_${compiler}}" -fsyntax-only -Wall -Wextra -Wpedantic -Werror
        "-I${PROJECT_SOURCE_DIR}/include")
    foreach(header_and_standard ngenrs.h:c:c99 ngenrs.h:c++:c++11 asm.h:c:c99 ngenrs.hpp:c++:c++17)
        string(REPLACE : ";" parts ${header_and_standard})
        list(POP_FRONT parts header language standard)
        add_test(NAME ${header}_as_${standard}_with_${compiler}
            COMMAND ${compile} -x ${language} -std=${standard} -include ngenrs/${header} /dev/null)
    endforeach()
endforeach()
