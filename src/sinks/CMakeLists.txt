millrace_layer(sinks USES steps PACKAGES rdkafka)
