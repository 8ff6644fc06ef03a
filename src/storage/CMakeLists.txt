millrace_layer(storage USES config net PACKAGES libcrypto libcurl libssh libxml-2.0)

pkg_check_modules(smbclient REQUIRED IMPORTED_TARGET smbclient)
add_executable(millrace-smb smb/smb_main.cc)
target_link_libraries(millrace-smb PRIVATE storage PkgConfig::smbclient)
