millrace_layer(steps USES engine net)
