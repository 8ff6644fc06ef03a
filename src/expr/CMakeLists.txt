millrace_layer(expr HOT USES config storage PACKAGES icu-i18n icu-uc libcrypto libpcre2-8 libxxhash)

# Only its headers: jsc/api.cc opens the library when a flow has a script.
pkg_check_modules(jsc REQUIRED javascriptcoregtk-4.1)
target_include_directories(expr SYSTEM PRIVATE ${jsc_INCLUDE_DIRS})
