millrace_layer(xml USES config PACKAGES libxml-2.0 libxslt)
