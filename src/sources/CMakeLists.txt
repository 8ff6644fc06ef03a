millrace_layer(sources USES steps PACKAGES libcurl rdkafka)
