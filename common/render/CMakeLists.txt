find_package(nlohmann_json REQUIRED)
target_link_libraries(tracelet_render PRIVATE nlohmann_json::nlohmann_json)
pkg_check_modules(ncurses REQUIRED IMPORTED_TARGET GLOBAL ncursesw)
target_link_libraries(tracelet_render PRIVATE PkgConfig::ncurses)

# Sets `variable` to the text of the named files of web/, joined in order, for assets.cpp.in.
function(read_web_files variable)
  set(joined "")
  foreach(name ${ARGN})
    file(READ web/${name} text)
    string(APPEND joined "${text}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS web/${name})
  endforeach()
  set(${variable} "${joined}" PARENT_SCOPE)
endfunction()

read_web_files(FLAME_STYLE paints.css flame_pane.css)
read_web_files(FLAME_SCRIPT
  elements.js format.js recording.js stack_view.js layout.js tooltip.js search.js flame_pane.js)
read_web_files(SVG_STYLE svg_page.css)
read_web_files(SVG_SCRIPT svg_page.js)
read_web_files(REPORT_STYLE report_page.css)
read_web_files(REPORT_SCRIPT
  pickers.js timeline.js function_totals.js function_table.js report_page.js)
configure_file(assets.cpp.in assets.cpp @ONLY)
target_sources(tracelet_render PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/assets.cpp)
