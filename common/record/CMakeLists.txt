pkg_check_modules(zlib REQUIRED IMPORTED_TARGET GLOBAL zlib)
target_link_libraries(tracelet_record PUBLIC PkgConfig::zlib)
target_compile_definitions(tracelet_record PRIVATE ZLIB_CONST)
# protozero is headers alone, and Debian's package has no file for CMake or pkg-config.
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
target_include_directories(tracelet_record SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
