
# shellcheck shell=bash
# Since bash 5.1 this is a list, and a late place in it keeps ours after the others' hooks.
if ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 501)); then
    PROMPT_COMMAND[100]=_claudebox_each_line
elif [[ ${PROMPT_COMMAND[0]-} != *_claudebox_each_line* ]]; then
    PROMPT_COMMAND[0]+=$'\n_claudebox_each_line'
fi
