# usage: cmake -DNAME=TOOL -DBPFTOOL=PATH -P embed_portable.cmake
# Turns TOOL.portable.o into a C++ source that holds it compressed, once it is clear that the usual
# object's skeleton fits it too.
foreach(build ${NAME} ${NAME}.portable)
  execute_process(COMMAND ${BPFTOOL} gen skeleton ${build}.o name same
                  OUTPUT_VARIABLE skeleton COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "struct same__(rodata|bss|data) {[^}]*}" globals_of_${build} "${skeleton}")
endforeach()
if(NOT globals_of_${NAME} STREQUAL globals_of_${NAME}.portable)
  message(FATAL_ERROR "The two builds of ${NAME}.bpf.c lay out their globals differently. "
                      "Give each global an initialiser, and define it in both builds.")
endif()

execute_process(COMMAND gzip -9nkf ${NAME}.portable.o COMMAND_ERROR_IS_FATAL ANY)
file(READ ${NAME}.portable.o.gz bytes HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
file(WRITE ${NAME}.portable.cpp
     "#include <string_view>\nusing namespace std::literals;\nstruct ${NAME}_bpf;\n"
     "std::string_view portable_object(const ${NAME}_bpf*) { return \"${bytes}\"sv; }\n")
