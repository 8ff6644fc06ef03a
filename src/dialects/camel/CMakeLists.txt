millrace_layer(camel USES sources sinks xml PACKAGES libxml-2.0 icu-uc libcrypto libarchive yaml-cpp LINKS jq)
