millrace_layer(expr USES config PACKAGES icu-uc)

# Only its headers: jsc/api.cc opens the library when a flow has a script.
pkg_check_modules(jsc REQUIRED javascriptcoregtk-4.1)
target_include_directories(expr SYSTEM PRIVATE ${jsc_INCLUDE_DIRS})
