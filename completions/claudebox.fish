# The first line of the answer says what fish is to add. Each other line is a word, a tab and a description.
function __claudebox_complete
    set -l words (commandline -opc)
    set -e words[1]
    set -l current (commandline -ct)
    set -l answer (command claudebox --complete line -- $words "$current" 2>/dev/null)
    set -l more "$answer[1]"
    string join \n -- $answer[2..]
    switch $more
        case file
            __fish_complete_path "$current"
        case directory
            __fish_complete_directories "$current"
        case command
            __fish_complete_command
    end
end
complete -c claudebox -f -k -a '(__claudebox_complete)'
