# shellcheck shell=bash
# Completion of hutch for bash. `hutch complete` knows the commands and their options.
_hutch() {
    local line=${COMP_LINE:0:COMP_POINT} words word
    # COMP_WORDS would have each : and = as a word.
    # shellcheck disable=SC2162 # a backslash should keep a space in its word
    read -a words <<<"$line"
    [[ $line != *[^\\][[:blank:]] ]] || words+=('')

    COMPREPLY=()
    while IFS=$'\t' read -r word _; do
        case $word in
        :files) compopt -o default ;;
        :directories) compopt -o dirnames ;;
        *) COMPREPLY+=("$word") ;;
        esac
    done < <("${1/#\~/$HOME}" complete -- "${words[@]:1}" 2>/dev/null)
}

complete -F _hutch hutch
