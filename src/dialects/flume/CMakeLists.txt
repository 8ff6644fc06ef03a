millrace_layer(flume USES sources sinks)
