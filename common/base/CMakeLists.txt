find_package(fmt REQUIRED GLOBAL)
target_link_libraries(tracelet_base PUBLIC fmt::fmt)
target_compile_definitions(tracelet_base PUBLIC TRACELET_VERSION="${PROJECT_VERSION}")
