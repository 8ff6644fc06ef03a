millrace_layer(config USES data PACKAGES yaml-cpp)
