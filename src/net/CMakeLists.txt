millrace_layer(net USES config PACKAGES libcurl libpq rdkafka)
