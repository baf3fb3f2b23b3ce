
# shellcheck shell=bash
# For zsh too, and for bash as old as 3.2. The `claude` in this folder is a link to claudebox.
_claudebox_put_first() {
    local last_status=$? dir=@SHIM_DIR@ others=":$PATH:"
    # Setting PATH also makes the shell forget where `claude` was, which it must once --uninstall has deleted the link.
    if [[ $PATH != "$dir":* || ! -x $dir/claude ]]; then
        others=${others//":$dir:"/:}
        export PATH="$dir${others%:}"
    fi
    return "$last_status"
}
_claudebox_put_first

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
