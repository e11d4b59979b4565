# Installs the libraries, their headers, and what `find_package(ngenrs)` and pkg-config read. No file names the prefix,
# so an install can be moved.

include(CMakePackageConfigHelpers)

install(TARGETS ngenrs ngenrs_static EXPORT ngenrs)
install(DIRECTORY include/ngenrs TYPE INCLUDE)
install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/ngenrs")
if(NGENRS_BUILD_CLI)
    install(PROGRAMS "${ngenrs_command}" TYPE BIN)
endif()

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/ngenrs")
write_basic_package_version_file(package/ngenrsConfigVersion.cmake COMPATIBILITY ${ngenrs_compatibility})
install(EXPORT ngenrs NAMESPACE ngenrs:: FILE ngenrsConfig.cmake DESTINATION "${package_dir}")
install(FILES "${PROJECT_BINARY_DIR}/package/ngenrsConfigVersion.cmake" DESTINATION "${package_dir}")

cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY "${CMAKE_INSTALL_FULL_LIBDIR}"
    OUTPUT_VARIABLE includes_from_libraries)
list(JOIN ngenrs_system_libraries " -l" private_libraries)
configure_file(cmake/ngenrs.pc.in package/ngenrs.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/package/ngenrs.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

if(PROJECT_IS_TOP_LEVEL)
    set(CPACK_GENERATOR TGZ)
    set(CPACK_PACKAGE_FILE_NAME "ngenrs-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}")
    set(CPACK_STRIP_FILES ON)
    set(CPACK_SOURCE_GENERATOR TGZ)
    set(CPACK_SOURCE_IGNORE_FILES "/\\\\.git(/|$)" "^${PROJECT_SOURCE_DIR}/(target|build)/" "^${PROJECT_BINARY_DIR}/")
    include(CPack)
endif()
