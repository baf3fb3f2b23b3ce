
# shellcheck shell=bash
# For zsh too, and for bash as old as 3.2. The `claude` in this folder is a link to claudebox.
_claudebox_put_first() {
    local dir=@SHIM_DIR@ others=":$PATH:"
    # Setting PATH also makes the shell forget where `claude` was, which it must once --uninstall has deleted the link.
    if [[ $PATH != "$dir":* || ! -x $dir/claude ]]; then
        others=${others//":$dir:"/:}
        export PATH="$dir${others%:}"
    fi
}
_claudebox_put_first

# A later line, mise or direnv may put another folder first, so this is run again for each command line. In
# `cd app && claude`, their hooks change PATH in the middle of the line, so ours also goes last among those for `cd`.
_claudebox_each_line() {
    local last_status=$? hook hooks=()
    for hook in "${chpwd_functions[@]-}"; do
        [[ -z $hook || $hook == _claudebox_put_first ]] || hooks+=("$hook")
    done
    hooks+=(_claudebox_put_first)
    chpwd_functions=("${hooks[@]}")
    _claudebox_put_first
    return "$last_status"
}

# An alias or function that has Claude's full path never looks at PATH.
if alias claude >/dev/null 2>&1 || typeset -f claude >/dev/null 2>&1; then
    case "$(alias claude 2>/dev/null || typeset -f claude) " in
        *claudebox*) ;;
        # Claude's older installer wrote this one.
        *=/*/.claude/local/claude\  | *=\'[/~]*/.claude/local/claude\'\ ) unalias claude ;;
        */claude[[:space:]\;\'\"]*)
            echo "claudebox: your alias or function \`claude\` starts Claude by its full path, so without claudebox;" \
                "write \`command claude\` there" >&2
            ;;
    esac
fi
