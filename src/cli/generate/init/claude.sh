# shellcheck shell=bash
# For zsh too, and for bash as old as 3.2. `claude` is a function, so that aliases and functions can call it.

# shellcheck disable=SC2034 # zsh's `=~` sets MATCH and its like.
function _claudebox_check_alias {
    local text MATCH MBEGIN MEND match mbegin mend
    local prefix="noglob|nocorrect|time|[A-Za-z_0-9]+=(\"[^\"]*\"|'[^']*'|[^ ])*"
    local calls_function="(^|[;&|{])[[:space:]]*(($prefix) +)*claude([[:space:];]|\$)"
    text=$(alias claude)
    text=${text#*=}
    text=${text#\'}
    text=${text%\'}
    # Only the path that Claude's older installer wrote.
    if [[ $text == */.claude/local/claude && $text != *" "* ]]; then
        unalias claude
        return
    fi
    # It may name a function of the user's.
    text="$text;$(typeset -f -- "${text%% *}" 2>/dev/null)"
    if ! [[ $text == *claudebox* || $text =~ $calls_function ]]; then
        echo "claudebox: your alias for claude may run Claude without claudebox; have it call claudebox" >&2
    fi
}

# An earlier function of that name stays, and its `command claude` becomes `command claudebox`.
# shellcheck disable=SC2034
function _claudebox_keep_function {
    local text theirs ours end MATCH MBEGIN MEND match mbegin mend
    local calls_program='([[:space:]](env|exec|command) ([^;&|[:cntrl:]]* )?|/)claude[[:space:];]'
    text=$(typeset -f claude)
    for end in " " ";" ")" $'\n'; do
        theirs="command claude$end"
        ours="command claudebox$end"
        text=${text//$theirs/$ours}
    done
    if [[ $text != *claudebox* ]]; then
        echo "claudebox: replaced your function claude; to keep it, have it call claudebox" >&2
        return 1
    fi
    if [[ $text =~ $calls_program ]]; then
        echo "claudebox: your function claude may also run Claude without claudebox; have it call claudebox" >&2
    fi
    eval "function $text"
}

if alias claude >/dev/null 2>&1; then _claudebox_check_alias; fi
if ! { typeset -f claude >/dev/null 2>&1 && _claudebox_keep_function; }; then
    function claude { claudebox "$@"; }
fi
unset -f _claudebox_check_alias _claudebox_keep_function
