millrace_layer(conduit USES sources sinks net)
