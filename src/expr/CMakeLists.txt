millrace_layer(expr USES config)
