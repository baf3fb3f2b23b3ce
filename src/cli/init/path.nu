
# This would replace an earlier alias or command named `claude`, so source this file at the top of config.nu.
@complete __claudebox_complete
extern claude []

# The `claude` in this folder is a link to claudebox.
def --env __claudebox_put_first [] {
    let dir = @SHIM_DIR@
    $env.PATH = $env.PATH | where $it != $dir | prepend $dir
}
__claudebox_put_first
# A later line, mise or direnv may put another folder first.
$env.config.hooks.pre_execution = $env.config.hooks.pre_execution | append {|| __claudebox_put_first }
