# Bash completion for lanewise and lwbzip2. It reads the program's own help.

_lanewise() {
    local program=${1/#\~/$HOME} word=$2 previous=$3 help
    COMPREPLY=()
    if [[ ${program##*/} == lwbzip2 ]]; then
        help=$("$program" --help 2>/dev/null)
    elif ((COMP_CWORD == 1)); then
        help=$("$program" --help 2>/dev/null | awk '/^  /{print $1}')
        mapfile -t COMPREPLY < <(compgen -W "$help --help --version" -- "$word")
        return
    else
        help=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null)
    fi

    local option='^ +(-.)?,? *(--[a-z0-9-]+) ([A-Z]*)' line names=
    while IFS= read -r line; do
        [[ $line =~ $option ]] || continue
        local letter=${BASH_REMATCH[1]} name=${BASH_REMATCH[2]} argument=${BASH_REMATCH[3]}
        names+=" $name"
        if [[ $argument && ($previous == "$name" || $previous == "$letter") ]]; then
            [[ $argument != FILE ]] || compopt -o default 2>/dev/null
            return 0
        fi
    done <<<"$help"

    if [[ $word == -* ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$names" -- "$word")
    else
        compopt -o default 2>/dev/null
    fi
    return 0
}

complete -F _lanewise lanewise lwbzip2
