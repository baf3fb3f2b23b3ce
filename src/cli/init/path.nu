
# Not an `extern claude`, which would replace or break an alias of that name.
$env.config.completions.external.completer = do {|earlier|
    {|spans| if $spans.0 == claude { __claudebox_complete $spans } else if $earlier != null { do $earlier $spans } }
} $env.config.completions.external.completer?

# The `claude` in this folder is a link to claudebox.
def --env __claudebox_put_first [] {
    let dir = @SHIM_DIR@
    $env.PATH = $env.PATH | where $it != $dir | prepend $dir
}
__claudebox_put_first
# A later line, mise or direnv may put another folder first.
$env.config.hooks.pre_execution = $env.config.hooks.pre_execution | append {|| __claudebox_put_first }
