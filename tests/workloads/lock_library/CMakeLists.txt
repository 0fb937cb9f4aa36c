# A PIE with a lock of its own and another in a shared library.
add_library(lock_library SHARED library.c)
set_target_properties(lock_library PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/workloads)
add_workload(locks SOURCES locks.c COMPILE -fPIE LINK -pie)
target_link_libraries(workload_locks PRIVATE lock_library)
