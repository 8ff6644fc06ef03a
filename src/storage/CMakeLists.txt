millrace_layer(storage USES config net)
