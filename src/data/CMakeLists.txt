millrace_layer(data USES base PACKAGES simdjson)
