
# shellcheck shell=bash
# A later line, mise or direnv may put another folder first, so this runs again at each prompt, after their hooks.
if ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 501)); then
    PROMPT_COMMAND[100]=_claudebox_put_first
elif [[ ${PROMPT_COMMAND[0]-} != *_claudebox_put_first* ]]; then
    PROMPT_COMMAND[0]+=$'\n_claudebox_put_first'
fi
