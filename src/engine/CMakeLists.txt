millrace_layer(engine USES state expr)
