millrace_layer(native USES sources sinks camel gingester)
