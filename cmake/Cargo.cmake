# The target ngenrs_cargo, which gives `ngenrs_archive` and, if it is wanted, `ngenrs_command`.

set(NGENRS_CARGO_PROFILE release CACHE STRING "The cargo profile to build")
set(NGENRS_CARGO_TARGET_DIR "$ENV{CARGO_TARGET_DIR}" CACHE STRING
    "Cargo's target folder, absolute or from the source folder; if empty, one inside the build folder")
option(NGENRS_RUN_CARGO "Run cargo. If off, its target folder must hold the build already" ON)

set(cargo_dir "${PROJECT_BINARY_DIR}/cargo")
if(NGENRS_CARGO_TARGET_DIR)
    cmake_path(ABSOLUTE_PATH NGENRS_CARGO_TARGET_DIR BASE_DIRECTORY "${PROJECT_SOURCE_DIR}" OUTPUT_VARIABLE cargo_dir)
endif()
string(REGEX REPLACE "^dev$" debug profile_dir "${NGENRS_CARGO_PROFILE}")
set(ngenrs_archive "${cargo_dir}/${profile_dir}/libngenrs.a")

set(steps COMMAND "${CMAKE_COMMAND}" -E true)
set(products "")
if(NGENRS_RUN_CARGO)
    find_program(NGENRS_CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin" REQUIRED)
    list(APPEND steps
        COMMAND "${NGENRS_CARGO}" build --locked --profile "${NGENRS_CARGO_PROFILE}" --target-dir "${cargo_dir}")
    list(APPEND products "${ngenrs_archive}")
    # With the command it is a plain `cargo build`, so that the two share their work. The library is the same.
    if(NOT NGENRS_BUILD_CLI)
        list(APPEND steps --lib --no-default-features)
    endif()
endif()
if(NGENRS_BUILD_CLI)
    set(ngenrs_command "${PROJECT_BINARY_DIR}/bin/ngenrs")
    list(APPEND steps
        COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${cargo_dir}/${profile_dir}/ngenrs" "${ngenrs_command}")
    list(APPEND products "${ngenrs_command}")
endif()

# Runs on every build, because only cargo knows what is out of date.
add_custom_target(ngenrs_cargo ALL ${steps}
    BYPRODUCTS ${products}
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    USES_TERMINAL VERBATIM)
