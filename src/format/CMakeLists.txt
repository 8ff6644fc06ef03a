millrace_layer(format HOT USES config xml
               PACKAGES libhwy simdjson icu-uc libarchive libisal liblzma librnp libxml-2.0 libzip libzstd
               LINKS bz2 TESTS_USE rapidcheck)
