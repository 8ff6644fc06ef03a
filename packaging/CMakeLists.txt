include(GNUInstallDirs)

add_custom_target(packaged DEPENDS millrace-smb)

# The program describes itself, so these cannot fall behind it.
function(install_generated kind name folder)
  add_custom_command(OUTPUT ${name} DEPENDS millrace COMMAND millrace reference --as ${kind} > ${name})
  add_custom_target(generated-${kind} ALL DEPENDS ${name})
  add_dependencies(packaged generated-${kind})
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name} DESTINATION ${CMAKE_INSTALL_DATADIR}/${folder} ${ARGN})
endfunction()
install_generated(man millrace.1 man/man1)
install_generated(schema flow.schema.json millrace)
install_generated(bash millrace.bash bash-completion/completions RENAME millrace)
install_generated(zsh _millrace zsh/vendor-completions)
install_generated(fish millrace.fish fish/vendor_completions.d)

install(TARGETS millrace millrace-smb)
install(FILES ${PROJECT_SOURCE_DIR}/README.md TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/examples TYPE DOC)
install(FILES alerts.yml DESTINATION ${CMAKE_INSTALL_DATADIR}/millrace)

# Only the package has the service, whose paths are fixed.
install(FILES millrace.service DESTINATION /lib/systemd/system COMPONENT service EXCLUDE_FROM_ALL)
install(FILES debian/default DESTINATION /etc/default RENAME millrace PERMISSIONS OWNER_READ OWNER_WRITE
        COMPONENT service EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The millrace maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "streams the records of dropped files, exactly once")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Reads CSV, JSON, XML, xlsx and text files from folders, servers and buckets,
and the records of APIs and Kafka topics. It delivers each to a file, an API, PostgreSQL or Kafka.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION utils)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# JavaScriptCore is opened at run time, where dpkg-shlibdeps cannot see it.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "adduser, ca-certificates, libjavascriptcoregtk-4.1-0, tzdata")
foreach(name conffiles postinst prerm postrm)
  list(APPEND CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/debian/${name})
endforeach()
include(CPack)
