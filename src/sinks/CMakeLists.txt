millrace_layer(sinks USES steps)
