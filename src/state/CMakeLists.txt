millrace_layer(state USES storage format PACKAGES sqlite3 libpq)
