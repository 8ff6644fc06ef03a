find_package(fmt REQUIRED)
millrace_layer(base USES fmt::fmt Threads::Threads PACKAGES spdlog libcrypto libisal simdjson)
