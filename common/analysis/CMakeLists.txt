pkg_check_modules(capstone REQUIRED IMPORTED_TARGET GLOBAL capstone)
target_link_libraries(tracelet_analysis PRIVATE PkgConfig::capstone)
