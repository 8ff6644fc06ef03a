millrace_layer(storage USES config net xml PACKAGES libcrypto libcurl libssh)

pkg_check_modules(smbclient REQUIRED IMPORTED_TARGET smbclient)
add_executable(millrace-smb smb/smb_main.cc)
target_link_libraries(millrace-smb PRIVATE storage PkgConfig::smbclient)
