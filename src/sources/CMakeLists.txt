millrace_layer(sources USES engine net PACKAGES rdkafka)
