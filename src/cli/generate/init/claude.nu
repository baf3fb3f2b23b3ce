# An alias, since nushell expands no `~` in the arguments of a command made with `def`.
# Source this at the top of config.nu: an alias or a `def` binds its `claude` when it is read.
alias claude = claudebox
