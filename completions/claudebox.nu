# The first line of the answer says what nushell is to add. Each other line is a word, a tab and a description.
def __claudebox_complete [spans: list<string>] {
    let answer = ^claudebox --complete line -- ...($spans | skip 1) | complete | get stdout | lines
    let words = $answer | skip 1 | parse "{value}\t{description}"
    # Given null, nushell offers files.
    if ($words | is-empty) and $answer.0? != nothing { null } else { $words }
}

@complete __claudebox_complete
extern claudebox []
