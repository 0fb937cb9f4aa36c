find_package(CLI11 REQUIRED)
target_link_libraries(tracelet_cli PRIVATE CLI11::CLI11)
