find_package(tsl-robin-map REQUIRED)
millrace_layer(steps USES engine net PACKAGES libxxhash libpq sqlite3 LINKS tsl::robin_map)
