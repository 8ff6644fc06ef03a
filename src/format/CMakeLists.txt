millrace_layer(format USES config PACKAGES libhwy simdjson icu-uc TESTS_USE rapidcheck)
