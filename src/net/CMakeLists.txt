millrace_layer(net USES config PACKAGES cpp-httplib libcurl libpq rdkafka)
