millrace_layer(sinks USES steps PACKAGES libpq rdkafka)
