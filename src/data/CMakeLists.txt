millrace_layer(data HOT USES base PACKAGES simdjson)
