#compdef gpuguard
# Zsh completion for gpuguard. Commands, options and rules are read from the command's own help.

local program=$words[1] help word
local -a command choices

local -i dashes=${words[(i)--]}
if (( dashes < CURRENT )); then
  shift $dashes words
  (( CURRENT -= dashes ))
  _normal
  return
fi

help=$($program --help 2>/dev/null)
for word in ${words[2,CURRENT-1]}; do
  [[ $help == *Commands:*$'\n'"  $word "* ]] || continue
  command+=($word)
  help=$($program $command --help 2>/dev/null)
done

local option=$words[CURRENT-1]
compset -P '--*=' && option=${IPREFIX%=}

if [[ $option == --format ]]; then
  choices=(text json sarif github)
elif [[ $option == --fail-on ]]; then
  choices=(error warning note never)
elif [[ $PREFIX == -* ]]; then
  choices=(${(f)"$(sed -nE 's/^  (-., )?(--[a-z-]+)[^ ]* +/\2:/p' <<<$help)"})
elif [[ $option == --abort-on || $option == --select || $command[1] == explain ]]; then
  choices=(${(f)"$($program explain | sed -E 's/ +/:/')"})
elif [[ $help == *Commands:* ]]; then
  choices=(${(f)"$(sed -nE 's/^  ([a-z]+) +/\1:/p' <<<${help#*Commands:})"})
else
  _files
  return
fi
_describe gpuguard choices
