# shellcheck shell=bash
# The first line of the answer says what bash is to add. Each other line is a word, a tab and a description.
_claudebox() {
    local word more words=()
    # Bash makes three words of --flag=value.
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $word == = ]] || words+=("$word")
    done
    COMPREPLY=()
    {
        read -r more
        while read -r word _; do COMPREPLY+=("$word"); done
    } < <(command claudebox --complete line -- "${words[@]}" "$2" 2>/dev/null)
    case $more in
        file | directory | command)
            [[ $more == command ]] || compopt -o filenames 2>/dev/null
            while IFS= read -r word; do COMPREPLY+=("$word"); done < <(compgen -A "$more" -- "$2")
            ;;
    esac
}
complete -F _claudebox claudebox claude
