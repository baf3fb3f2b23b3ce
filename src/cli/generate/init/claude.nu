# An alias, since nushell expands no `~` in the arguments of a command made with `def`.
alias claude = claudebox
