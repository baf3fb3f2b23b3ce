complete -c claudebox -l instance -x -a '(command claudebox --complete names 2>/dev/null)'
complete -c claudebox -l remove -x -a '(command claudebox --complete ids 2>/dev/null)'
complete -c claudebox -l adopt -x -a '(command claudebox --complete ids 2>/dev/null)'
