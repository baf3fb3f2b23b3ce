# An earlier alias or function of that name stays, and its `command claude` becomes `command claudebox`.
if functions claude | string match -qr 'command claude(?![\w-])'
    functions claude | string replace -ra 'command claude(?![\w-])' 'command claudebox' | source
else if not functions claude | string match -qr '^[^#]*claudebox'
    functions -q claude; and echo 'claudebox: replaced your function claude; to keep it, have it call claudebox' >&2
    function claude
        claudebox $argv
    end
end
complete -c claude --wraps claudebox
