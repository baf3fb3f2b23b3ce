complete -c claudebox -l instance -d 'Launch in a second, separate instance of this project' -r
complete -c claudebox -l exec -d 'As a launch, but run COMMAND: an editor, a shell, npx' -r -f -a "(__fish_complete_command)"
complete -c claudebox -l find -d 'Find a conversation in any project, and go back to it' -r -f
complete -c claudebox -l list -d 'List the instances, latest first, then the trash' -r -f -a "(__fish_complete_directories)"
complete -c claudebox -l adopt -d 'Copy another path\'s or instance\'s history into this project' -r -f -a "(__fish_complete_directories)"
complete -c claudebox -l remove -d 'Move this project\'s instance, or that one, to the trash' -r -f -a "(__fish_complete_directories)"
complete -c claudebox -l generate -d 'Print shell completions or the man page' -r -f -a "bash\t''
zsh\t''
fish\t''
man\t''"
complete -c claudebox -l since -d 'Only those with a turn since then, such as 2w (--find)' -r -f
complete -c claudebox -l limit -d 'At most this many (--find)' -r -f
complete -c claudebox -l pane -d 'Only the windows in this tmux pane (--windows)' -r -f
complete -c claudebox -l tty -d 'Only the windows on this terminal (--windows)' -r -F
complete -c claudebox -l sort -d 'The order (--list)' -r -f -a "used\t''
size\t''"
complete -c claudebox -l idle -d 'Also trash the instances unused for this long, such as 90d (--gc)' -r -f
complete -c claudebox -l temp -d 'Launch in a throwaway instance'
complete -c claudebox -l plain -d 'Launch on your ordinary config, with no instance'
complete -c claudebox -l windows -d 'List the open windows, those that wait for you first'
complete -c claudebox -l info -d 'Show what a launch here would do, and why'
complete -c claudebox -l import -d 'Copy this project\'s history from your ordinary config'
complete -c claudebox -l export -d 'Copy history back to your ordinary config'
complete -c claudebox -l install-shim -d 'Send scripts and editors that run `claude` through claudebox'
complete -c claudebox -l doctor -d 'Check the installation, and say how to fix what is wrong'
complete -c claudebox -l gc -d 'Prune the instances of deleted projects'
complete -c claudebox -l help -d 'Print this help, then Claude\'s'
complete -c claudebox -l version -d 'Print this version, then Claude\'s'
complete -c claudebox -l here -d 'Only this project\'s conversations (--find)'
complete -c claudebox -l tools -d 'Also search tool calls and their output (--find)'
complete -c claudebox -l json -d 'Print one JSON document (--find, --windows, --list, --info, --doctor, --gc)'
complete -c claudebox -l all -d 'With --json, include the background sessions (--windows)'
complete -c claudebox -l jump -d 'Switch tmux to the pane that has waited longest (--windows)'
complete -c claudebox -l clear -d 'Take the windows of other machines and containers as closed (--windows)'
complete -c claudebox -l paths -d 'Print the instances\' paths joined by commas, as ccusage takes them (--list)'
complete -c claudebox -l dry-run -d 'Say what would happen, and change nothing (--import, --export, --adopt, --gc)'
complete -c claudebox -l now -d 'Wait for nothing: skip the trash, empty it, and delete closed temps (--gc)'
complete -c claudebox -l instance -x -a '(command claudebox --complete names 2>/dev/null)'
complete -c claudebox -l remove -x -a '(command claudebox --complete ids 2>/dev/null)'
complete -c claudebox -l adopt -x -a '(command claudebox --complete ids 2>/dev/null)'
