# shellcheck shell=bash disable=SC2034
# What the launchers share. Sourcing it reads the caller's arguments, `[--dry-run] PRESET [flags...]`, into `labelsep`:
# the interpreter's arguments. It keeps to bash 3.2, which macOS has.

fail() {
  echo "${0##*/}: $*" >&2
  exit 2
}

# The comment at the top of the launcher.
usage() { sed -n -e 1d -e '/^#/!q' -e 's/^# \{0,1\}//p' "$0"; }

# number NAME DEFAULT LEAST: gives the variable its default, and checks it.
number() {
  local value=${!1:-$2} digits='^(0|[1-9][0-9]{0,8})$'
  [[ $value =~ $digits && $value -ge $3 ]] || fail "$1 is '$value', but it must be a whole number, $3 or more."
  printf -v "$1" %s "$value"
}

# switch NAME: leaves the variable 1 or empty.
switch() {
  case ${!1:-0} in
    0) printf -v "$1" %.0s "" ;;
    1) ;;
    *) fail "$1 is '${!1}', but it must be 0 or 1." ;;
  esac
}

need() { [[ -n $DRY_RUN ]] || command -v "$1" >/dev/null || fail "Cannot find $1. $2"; }

# refuse FIELD: the launcher sets this field, or those under it, so the user must not.
refuse() {
  local flag
  for flag in "${labelsep[@]}"; do
    [[ $flag != "--config.$1"* ]] || fail "Leave out $flag. This launcher sets that itself."
  done
}

# Prints its arguments as one line that a shell reads back as the same words.
quote() {
  local word line="" plain='^[A-Za-z0-9_@%+=:,./-]+$' apostrophe="'\\''"
  for word in "$@"; do
    if [[ ! $word =~ $plain ]]; then
      word=${word//\'/$apostrophe}
      word="'$word'"
    fi
    line="$line $word"
  done
  printf '%s\n' "${line# }"
}

# Becomes the command, so that signals and the status pass straight through.
become() {
  [[ -n $DRY_RUN ]] || exec "$@"
  quote "$@"
}

# Starts a command in the background. `finish` waits for all of them.
start() {
  if [[ -n $DRY_RUN ]]; then
    echo "$(quote "$@") &"
    return
  fi
  trap 'stop 129' HUP
  trap 'stop 130' INT
  trap 'stop 143' TERM
  "$@" &
  children="$children $!"
}

# The children always get SIGTERM: a terminal has sent them Ctrl-C already, and a second one would lose the save.
stop() {
  if [[ -z $stopped ]]; then
    stopped=$1
  elif [[ $1 == 130 ]]; then
    deadline=0
  fi
}

# finish [SECONDS]: returns the status of the first child to fail. With SECONDS, it kills the rest that long after.
# shellcheck disable=SC2086
finish() {
  local pid alive status=0 told=""
  while [[ -n $children ]]; do
    if [[ -n $stopped && -z $told ]]; then
      told=1
      kill -TERM $children 2>/dev/null || true
    fi
    [[ -z $deadline || $SECONDS -lt $deadline ]] || kill -KILL $children 2>/dev/null || true
    sleep 0.1 || true # Bash 3.2 has no `wait -n`.
    alive=""
    for pid in $children; do
      if kill -0 "$pid" 2>/dev/null; then
        alive="$alive $pid"
      elif [[ $status == 0 ]]; then
        wait "$pid" || status=$?
      fi
    done
    children=$alive
    [[ $status == 0 || -z ${1:-} || -n $deadline ]] || deadline=$((SECONDS + $1))
  done
  trap - HUP INT TERM
  [[ $status != 143 && $deadline != 0 ]] || status=${stopped:-$status} # Report our signal, not the one we passed on.
  return "$status"
}

# slurm_job GPUS: sets `sbatch`, the start of a submission, and `job`, its end: the user's options and the command.
slurm_job() {
  local extra platforms=(JAX_PLATFORMS=cpu)
  number CPUS_PER_TASK 4 1
  number MINUTES 240 1
  number SAVE_SECONDS 120 1
  # Slurm's warning can come a minute early. A job that gets it on starting would be requeued for ever.
  [[ $((MINUTES * 60)) -ge $((SAVE_SECONDS + 120)) ]] ||
    fail "MINUTES is $MINUTES, which leaves no time to train. It must be two minutes longer than SAVE_SECONDS."
  need sbatch "Run this on a login node of the cluster."
  sbatch=(sbatch --parsable --job-name=labelsep "--cpus-per-task=$CPUS_PER_TASK" "--time=$MINUTES"
    "--signal=B:USR1@$SAVE_SECONDS" --requeue --open-mode=append)
  if [[ $1 != 0 ]]; then
    # Some work belongs on the host. The name keeps JAX from settling for the CPU on a node without a GPU.
    platforms=("JAX_PLATFORMS=cuda,cpu" JAX_PLATFORM_NAME=cuda)
    sbatch+=("--gres=gpu:$1") # Not --gpus-per-task: JAX picks among the node's GPUs by the task's local rank.
  fi
  read -r -a extra <<<"${SBATCH_OPTIONS:-}"
  job=(${extra[@]+"${extra[@]}"} "$launch/slurm_job.sh" env "${platforms[@]}" "$python" "${labelsep[@]}")
}

children="" stopped="" deadline=""
launch=$(CDPATH="" cd "$(dirname "$0")" && pwd)
python=${launch%/*}/.venv/bin/python
[[ -x $python ]] || python=python3
python=${PYTHON:-$python}

if [[ ${1:-} == --dry-run ]]; then
  DRY_RUN=1
  shift
fi
switch DRY_RUN
if [[ $# == 0 ]]; then
  usage >&2
  exit 2
fi
for argument in "$@"; do
  case $argument in
    -h | --help) usage && exit ;;
    --dry-run) fail "--dry-run must come first." ;;
  esac
done
preset=$1
[[ $preset == [!-]* || " ${actions:-none} " == *" $preset "* ]] || fail "Name a preset first, such as cifar10."
labelsep=(-m labelsep.main "--config=$preset" "${@:2}")
