millrace_layer(engine HOT USES state expr PACKAGES libcrypto)
