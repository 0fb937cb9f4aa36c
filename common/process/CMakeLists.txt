find_package(nlohmann_json REQUIRED)
target_link_libraries(tracelet_process PRIVATE nlohmann_json::nlohmann_json)
set_source_files_properties(named_binary.cpp TARGET_DIRECTORY tracelet_process PROPERTIES
  COMPILE_DEFINITIONS TRACELET_MULTIARCH="${CMAKE_SYSTEM_PROCESSOR}-linux-gnu")
