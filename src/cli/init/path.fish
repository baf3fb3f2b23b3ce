complete -c claude --wraps claudebox

# The `claude` in this folder is a link to claudebox. A later line, mise or direnv may put another folder first.
function __claudebox_put_first --on-variable PATH
    set -l dir @SHIM_DIR@
    if test "$PATH[1]" != $dir
        set -l others $PATH
        while set -l at (contains -i -- $dir $others)
            set -e others[$at]
        end
        set PATH $dir $others
    end
end
__claudebox_put_first

# An alias or function that has Claude's full path never looks at PATH.
if functions claude | string match -qr '^(?!.*claudebox)[^#]*/claude([\s;\'"]|$)'
    echo 'claudebox: your alias or function `claude` starts Claude by its full path, so without claudebox;' \
        'write `command claude` there' >&2
end
