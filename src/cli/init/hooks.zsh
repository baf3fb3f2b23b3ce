
# A later line, mise or direnv may put another folder first, so this runs again before each command, and after each `cd`.
_claudebox_before_command() {
    _claudebox_put_first
    chpwd_functions=(${chpwd_functions:#_claudebox_put_first} _claudebox_put_first)
}
autoload -Uz add-zsh-hook
add-zsh-hook preexec _claudebox_before_command
