millrace_layer(steps USES engine)
