# The targets ngenrs::ngenrs (shared) and ngenrs::static.
#
# Both hold one object, linked from cargo's archive, in which only the header's functions are global. So neither can
# clash with another Rust library in the same program.

# As in Cargo's own rule, releases are compatible if their first number that is not 0 is the same.
if(PROJECT_VERSION_MAJOR EQUAL 0)
    set(ngenrs_series "0.${PROJECT_VERSION_MINOR}")
    set(ngenrs_compatibility SameMinorVersion)
else()
    set(ngenrs_series "${PROJECT_VERSION_MAJOR}")
    set(ngenrs_compatibility SameMajorVersion)
endif()

file(STRINGS include/ngenrs/ngenrs.h declarations REGEX "^[a-z].*[ *]ngenrs_[a-z0-9_]+\\(")
string(REGEX MATCHALL "ngenrs_[a-z0-9_]+\\(" functions "${declarations}")
list(TRANSFORM functions REPLACE "(.*)\\(" "--require-defined=\\1")

find_program(NGENRS_GNU_LINKER NAMES ${_CMAKE_TOOLCHAIN_PREFIX}ld.bfd ${_CMAKE_TOOLCHAIN_PREFIX}ld REQUIRED)
find_program(NGENRS_GNU_OBJCOPY NAMES ${_CMAKE_TOOLCHAIN_PREFIX}objcopy REQUIRED)
set(object "${PROJECT_BINARY_DIR}/ngenrs.o")
add_custom_command(OUTPUT "${object}"
    COMMAND "${NGENRS_GNU_LINKER}" --relocatable --gc-sections --force-group-allocation ${functions}
        -o "${object}.whole" "${ngenrs_archive}"
    COMMAND "${NGENRS_GNU_OBJCOPY}" --wildcard "--keep-global-symbol=ngenrs_*" "--remove-section=.llvm*"
        "${object}.whole" "${object}"
    COMMAND "${CMAKE_COMMAND}" -E rm "${object}.whole"
    DEPENDS "${ngenrs_archive}"
    COMMENT "Linking the object of ngenrs"
    VERBATIM)
# One target makes it, or a parallel build would make it twice at once.
add_custom_target(ngenrs_object DEPENDS "${object}")
add_dependencies(ngenrs_object ngenrs_cargo)

set(ngenrs_system_libraries m dl pthread)
add_library(ngenrs SHARED "${object}")
add_library(ngenrs_static STATIC "${object}")
foreach(library ngenrs ngenrs_static)
    add_dependencies(${library} ngenrs_object)
    target_link_libraries(${library} PRIVATE ${ngenrs_system_libraries})
    target_include_directories(${library} INTERFACE
        "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>" "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
    set_target_properties(${library} PROPERTIES OUTPUT_NAME ngenrs LINKER_LANGUAGE C)
endforeach()
set_target_properties(ngenrs PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${ngenrs_series})
set_target_properties(ngenrs_static PROPERTIES EXPORT_NAME static)
if(PROJECT_IS_TOP_LEVEL)
    set_target_properties(ngenrs ngenrs_static PROPERTIES LIBRARY_OUTPUT_DIRECTORY lib ARCHIVE_OUTPUT_DIRECTORY lib)
endif()

# The simulator's threads outlive every handle, so `dlclose` must leave their code in place, in a plug-in too.
target_link_options(ngenrs PRIVATE LINKER:-z,nodelete,-z,defs,-z,relro,-z,now,--gc-sections,--as-needed)
target_link_options(ngenrs_static INTERFACE LINKER:-z,nodelete)

add_library(ngenrs::ngenrs ALIAS ngenrs)
add_library(ngenrs::static ALIAS ngenrs_static)
