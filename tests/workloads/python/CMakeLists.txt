pkg_check_modules(PYTHON REQUIRED IMPORTED_TARGET python-3.11-embed)

add_workload(python_embedder SOURCES embedder.c)
target_link_libraries(workload_python_embedder PRIVATE PkgConfig::PYTHON)

add_workload(python_offsets SOURCES offsets.c)
target_include_directories(workload_python_offsets SYSTEM PRIVATE ${PYTHON_INCLUDE_DIRS})

add_workload(python_of_the_future SOURCES future.c LINK -rdynamic)
