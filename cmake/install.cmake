# What `cmake --install` adds to the program and the library. It writes nothing outside the prefix.
install(FILES README.md TYPE DOC)
install(DIRECTORY docs config examples TYPE DOC)
install(FILES packaging/etc/server.properties packaging/etc/connect.properties
  DESTINATION ${CMAKE_INSTALL_DOCDIR}/config/etc)
install(FILES packaging/container/compose.yaml packaging/container/statefulset.yaml
  DESTINATION ${CMAKE_INSTALL_DOCDIR}/packaging/container)
install(FILES packaging/systemd/klamm.service packaging/systemd/klamm-connect.service
  DESTINATION lib/systemd/system)
install(FILES packaging/systemd/klamm.sysusers DESTINATION lib/sysusers.d RENAME klamm.conf)

# These come from running the program, which a build for a sanitizer cannot count on.
if(NOT KLAMM_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  set(manuals ${PROJECT_BINARY_DIR}/manuals)
  add_custom_command(OUTPUT ${manuals}/bash/klamm ${manuals}/zsh/_klamm ${manuals}/man/klamm.1
    COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/packaging/manuals.py
      $<TARGET_FILE:klamm> ${manuals}
    DEPENDS klamm packaging/manuals.py
    COMMENT "Generating the man pages and completions" VERBATIM)
  add_custom_target(man_pages ALL DEPENDS ${manuals}/man/klamm.1)
  install(DIRECTORY ${manuals}/man/ DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES ${manuals}/bash/klamm DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  install(FILES ${manuals}/zsh/_klamm DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
endif()

add_custom_target(installable DEPENDS klamm libklamm $<TARGET_NAME_IF_EXISTS:man_pages>)
