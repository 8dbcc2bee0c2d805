# What `cmake --install` installs. The programs find each other in one folder, so bin/ has a link.
install(TARGETS hutch hutch-warden hutch-guest hutch-js DESTINATION libexec/hutch)
install(FILES packaging/completions/hutch.bash DESTINATION share/bash-completion/completions RENAME hutch)
install(FILES packaging/completions/hutch.fish DESTINATION share/fish/vendor_completions.d)
install(FILES packaging/completions/hutch.zsh DESTINATION share/zsh/site-functions RENAME _hutch)
install(FILES README.md LICENSE DESTINATION share/doc/hutch)
install(DIRECTORY docs examples DESTINATION share/doc/hutch PATTERN node_modules EXCLUDE PATTERN __pycache__ EXCLUDE)

install(CODE "set(packaging [[${PROJECT_SOURCE_DIR}/packaging]])\nset(hutch [[$<TARGET_FILE:hutch>]])")
install(SCRIPT cmake/install_made.cmake)
