# shellcheck shell=bash
# For zsh too, and for bash as old as 3.2. `claude` is a function, so that aliases and functions can call it.
function _claudebox_check_alias {
    local text
    text=$(alias claude)
    text=${text#*=}
    text=${text#\'}
    text=${text%\'}
    while [[ ${text%% *} == *=* && $text == *" "* ]]; do text=${text#* }; done
    case $text in
        "claude" | "claude "* | *[\;\&\|]" claude"* | *claudebox*) ;;
        *" "*) echo "claudebox: your alias for claude runs Claude without claudebox; have it call claudebox" >&2 ;;
        # Only a path, as Claude's older installer wrote.
        *) unalias claude ;;
    esac
}

# An earlier function of that name stays, and its `command claude` becomes `command claudebox`.
function _claudebox_keep_function {
    local text theirs="command claude " ours="command claudebox "
    text=$(typeset -f claude)
    case $text in
        *"$theirs"*) eval "function ${text//$theirs/$ours}" ;;
        *claudebox*) ;;
        *)
            echo "claudebox: replaced your function claude; to keep it, have it call claudebox" >&2
            return 1
            ;;
    esac
}

if alias claude >/dev/null 2>&1; then _claudebox_check_alias; fi
if ! { typeset -f claude >/dev/null 2>&1 && _claudebox_keep_function; }; then
    function claude { claudebox "$@"; }
fi
unset -f _claudebox_check_alias _claudebox_keep_function
