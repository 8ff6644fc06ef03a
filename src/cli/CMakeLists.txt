millrace_layer(cli USES web native wso2 conduit flume gingester)

add_executable(millrace main.cc)
target_link_libraries(millrace PRIVATE cli)
target_compile_definitions(millrace PRIVATE MILLRACE_VERSION="${PROJECT_VERSION}")
