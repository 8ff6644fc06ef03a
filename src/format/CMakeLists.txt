millrace_layer(format USES config PACKAGES libhwy simdjson icu-uc libarchive libisal liblzma librnp libzstd
               LINKS bz2 TESTS_USE rapidcheck)
