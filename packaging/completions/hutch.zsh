#compdef hutch
# Completion of hutch for zsh. `hutch complete` knows the commands and their options.
local line
local -a offers

for line in ${(f)"$(${(Q)~words[1]} complete -- "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"}; do
    case $line in
    :files) _files; return ;;
    :directories) _files -/; return ;;
    *) offers+=("${${line%$'\t'}/$'\t'/:}") ;;
    esac
done
_describe hutch offers
