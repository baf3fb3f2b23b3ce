
autoload -Uz add-zsh-hook
add-zsh-hook preexec _claudebox_each_line
