# The target ngenrs::ngenrs, which cargo builds.

find_program(NGENRS_CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin" REQUIRED)
set(NGENRS_CARGO_PROFILE release CACHE STRING "The cargo profile to build")
set(NGENRS_CARGO_TARGET_DIR "$ENV{CARGO_TARGET_DIR}" CACHE STRING
    "Cargo's target folder, absolute or from the source folder; if empty, one inside the build folder")

set(cargo_dir "${PROJECT_BINARY_DIR}/cargo")
if(NGENRS_CARGO_TARGET_DIR)
    cmake_path(ABSOLUTE_PATH NGENRS_CARGO_TARGET_DIR BASE_DIRECTORY "${PROJECT_SOURCE_DIR}" OUTPUT_VARIABLE cargo_dir)
endif()
string(REGEX REPLACE "^dev$" debug profile_dir "${NGENRS_CARGO_PROFILE}")

# Copied out of cargo's folder, where a build with other features may replace them.
set(ngenrs_library "${PROJECT_BINARY_DIR}/lib/libngenrs.so")
set(ngenrs_products "${ngenrs_library}")
if(NGENRS_BUILD_CLI)
    # As a plain `cargo build`, so that the two share their work. The linker leaves the command out of the library.
    set(cargo_selection "")
    set(ngenrs_command "${PROJECT_BINARY_DIR}/bin/ngenrs")
    list(APPEND ngenrs_products "${ngenrs_command}")
else()
    set(cargo_selection --lib --no-default-features)
endif()

set(copies "")
foreach(product IN LISTS ngenrs_products)
    cmake_path(GET product FILENAME name)
    list(APPEND copies
        COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${cargo_dir}/${profile_dir}/${name}" "${product}")
endforeach()

# Runs on every build, because only cargo knows what is out of date.
add_custom_target(ngenrs_cargo ALL
    COMMAND "${NGENRS_CARGO}" build --locked --profile "${NGENRS_CARGO_PROFILE}" --target-dir "${cargo_dir}"
        ${cargo_selection}
    ${copies}
    BYPRODUCTS ${ngenrs_products}
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    USES_TERMINAL VERBATIM)

add_library(ngenrs::ngenrs SHARED IMPORTED GLOBAL)
set_target_properties(ngenrs::ngenrs PROPERTIES
    IMPORTED_LOCATION "${ngenrs_library}"
    IMPORTED_SONAME libngenrs.so
    INTERFACE_INCLUDE_DIRECTORIES "${PROJECT_SOURCE_DIR}/include")
add_dependencies(ngenrs::ngenrs ngenrs_cargo)
