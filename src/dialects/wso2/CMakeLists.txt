millrace_layer(wso2 USES sources sinks net PACKAGES libxml-2.0 libxslt libexslt icu-uc)
