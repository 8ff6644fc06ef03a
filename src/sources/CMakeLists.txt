millrace_layer(sources USES engine)
