set(object ${CMAKE_CURRENT_BINARY_DIR}/floor.elf)
add_custom_command(
  OUTPUT ${object}
  COMMAND ${BPF_CLANG} -target bpf -O2 -g -Wall -Werror -I/usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
          -c ${CMAKE_CURRENT_SOURCE_DIR}/floor.bpf.c -o ${object}
  DEPENDS floor.bpf.c)
add_executable(floor floor.c ${object})
target_compile_definitions(floor PRIVATE _GNU_SOURCE FLOOR_OBJECT="${object}")
target_include_directories(floor PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(floor PRIVATE PkgConfig::libbpf)
