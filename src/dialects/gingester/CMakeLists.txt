millrace_layer(gingester USES sources sinks net xml PACKAGES icu-i18n icu-uc libcrypto libcurl libxml-2.0 rdkafka yaml-cpp)
