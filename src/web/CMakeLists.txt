millrace_layer(web USES engine PACKAGES libcrypto prometheus-cpp-core)

# The page's files go into the program as string literals.
set(assets "")
foreach(name index.html page.css page.js)
  set(path ${CMAKE_CURRENT_SOURCE_DIR}/page/${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} text)
  string(APPEND assets "Asset{\"${name}\", R\"asset(${text})asset\"},\n")
endforeach()
file(GENERATE OUTPUT generated/assets.inc CONTENT "${assets}")
target_include_directories(web PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
