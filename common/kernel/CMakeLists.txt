pkg_check_modules(libbpf REQUIRED IMPORTED_TARGET GLOBAL libbpf)
target_link_libraries(tracelet_kernel PUBLIC PkgConfig::libbpf tracelet_bpf)
