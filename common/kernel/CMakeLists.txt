pkg_check_modules(libbpf REQUIRED IMPORTED_TARGET GLOBAL libbpf)
target_link_libraries(tracelet_kernel PUBLIC PkgConfig::libbpf tracelet_bpf)

# The names of system calls come from the C library's headers at build time.
foreach(bits 32 64)
  find_file(unistd_${bits} asm/unistd_${bits}.h REQUIRED)
  file(STRINGS ${unistd_${bits}} calls REGEX "^#define __NR_")
  list(TRANSFORM calls REPLACE "#define __NR_([a-z0-9_]+) ([0-9]+)" "{\\2, \"\\1\"},\n")
  list(JOIN calls "" calls)
  file(CONFIGURE OUTPUT generated/syscalls_${bits}.inc CONTENT "${calls}")
endforeach()
target_include_directories(tracelet_kernel PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
