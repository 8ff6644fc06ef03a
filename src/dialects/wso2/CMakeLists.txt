millrace_layer(wso2 USES sources sinks net xml PACKAGES libxml-2.0 libxslt libexslt)
