# shellcheck shell=bash
_claudebox_with_values() {
    local kind value
    COMPREPLY=()
    case $COMP_CWORD,$3,$2 in
        *,--instance,*) kind=names ;;
        *,--remove,* | *,--adopt,*) kind=ids ;;
        *,--exec,*) while read -r value; do COMPREPLY+=("$value"); done < <(compgen -c -- "$2") ;;
        1,* | *,--generate,* | *,*,-*) _claudebox "$@" ;;
    esac
    [[ $kind ]] || return 0
    while read -r value _; do
        [[ $value == "$2"* ]] && COMPREPLY+=("$value")
    done < <(command claudebox --complete "$kind" 2>/dev/null)
}

complete -F _claudebox_with_values -o bashdefault -o default claudebox claude
