millrace_layer(engine USES state expr PACKAGES libcrypto)
