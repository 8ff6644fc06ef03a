millrace_layer(wso2 USES engine net PACKAGES libxml-2.0 libxslt libexslt icu-uc)
