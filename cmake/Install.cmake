# Installs the library, its headers and the files that `find_package(ngenrs)` reads.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/ngenrs")
configure_package_config_file(cmake/ngenrsConfig.cmake.in package/ngenrsConfig.cmake
    INSTALL_DESTINATION "${package_dir}"
    PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(package/ngenrsConfigVersion.cmake COMPATIBILITY SameMinorVersion)

install(DIRECTORY "${PROJECT_BINARY_DIR}/package/" DESTINATION "${package_dir}")
install(DIRECTORY include/ngenrs TYPE INCLUDE)
install(PROGRAMS "${ngenrs_library}" TYPE LIB)
install(FILES LICENSE TYPE DOC)
if(NGENRS_BUILD_CLI)
    install(PROGRAMS "${ngenrs_command}" TYPE BIN)
endif()
