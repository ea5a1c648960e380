# Bash completion for gpuguard. Commands, options and rules are read from the command's own help.

_gpuguard_complete() {
  local program=$1 current=$2 previous=$3 help words= word
  # Bash splits --format=json at the sign.
  if [[ $previous == = ]]; then
    previous=${COMP_WORDS[COMP_CWORD - 2]}
  elif [[ $current == = ]]; then
    current=
  fi

  help=$("$program" --help 2>/dev/null)
  local -a command=()
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [[ $word != -- ]] || return 0
    [[ $help == *Commands:*$'\n'"  $word "* ]] || continue
    command+=("$word")
    help=$("$program" "${command[@]}" --help 2>/dev/null)
  done

  if [[ $previous == --format ]]; then
    words="text json sarif github"
  elif [[ $previous == --fail-on ]]; then
    words="error warning note never"
  elif [[ $current == -* ]]; then
    words=$(grep -oE '^  (-., )?--[a-z-]+' <<<"$help" | grep -oE -- '--[a-z-]+')
  elif [[ $previous == --abort-on || $previous == --select || ${command[0]-} == explain ]]; then
    words=$("$program" explain | cut -d' ' -f1)
  elif [[ $help == *Commands:* ]]; then
    words=$(sed -nE 's/^  ([a-z]+) .*/\1/p' <<<"${help#*Commands:}")
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _gpuguard_complete gpuguard
