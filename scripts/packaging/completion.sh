# bash completion for tracelet. Two tables follow it: each tool's options, and what the value of
# each "TOOL OPTION" is.
# shellcheck shell=bash disable=SC2154

_tracelet_offer() {
  mapfile -t COMPREPLY < <(compgen -W "$1" -- "$cur")
}

_tracelet() {
  # shellcheck disable=SC2034 # _init_completion sets them all.
  local cur prev words cword split at
  for ((at = 2; at < COMP_CWORD; ++at)); do
    if [[ ${COMP_WORDS[at]} == -- ]]; then
      _command_offset $((at + 1))
      return
    fi
  done
  _init_completion -s || return
  if ((cword == 1)); then
    _tracelet_offer "${!_tracelet_options[*]} --help --version"
    return
  fi
  local tool=${words[1]:-none}
  local value=${_tracelet_values["$tool $prev"]-}
  [[ $value || $cur == -* ]] || value=${_tracelet_values["$tool"]-}
  case $value in
    '') _tracelet_offer "${_tracelet_options["$tool"]-}" ;;
    '<file>') _filedir ;;
    '<folder>') _filedir -d ;;
    '<pid>') _pids ;;
    '<process>') _pnames ;;
    '<text>') ;;
    *) _tracelet_offer "$value" ;;
  esac
}

complete -F _tracelet tracelet
