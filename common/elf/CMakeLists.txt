pkg_check_modules(libdw REQUIRED IMPORTED_TARGET GLOBAL libdw libelf)
target_link_libraries(tracelet_elf PUBLIC PkgConfig::libdw)
