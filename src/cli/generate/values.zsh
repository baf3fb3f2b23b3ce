_claudebox_names() {
    compadd -- ${(f)"$(command claudebox --complete names 2>/dev/null)"}
}

_claudebox_ids() {
    local -a ids=(${${(f)"$(command claudebox --complete ids 2>/dev/null)"}/$'\t'/:})
    _describe instance ids
}

_claudebox_sources() {
    _alternative 'instances:instance:_claudebox_ids' 'directories:project:_files -/'
}
