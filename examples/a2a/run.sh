#!/usr/bin/env bash
# Runs a Go agent and a Python agent as A2A servers on loopback, shows taint
# crossing between them, and verifies both audit logs. Needs Go and Python 3.11+.
#
#   run.sh [DIR]    DIR, new or empty, keeps the keys and the logs
set -euo pipefail

fail() { echo "run.sh: $*" >&2; exit 1; }

[[ $# -le 1 && ${1-} != -* ]] || fail "usage: run.sh [DIR]"
unset CDPATH
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
scratch=$(mktemp -d)
analyst= sales=

stop() {
  for pid in $sales $analyst; do kill "$pid" 2>/dev/null || true; done
  wait
  rm -rf "$scratch"
}
trap stop EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

mkdir -p "${1:-$scratch/run}"
cd "${1:-$scratch/run}"
[[ -z $(ls -A) ]] || fail "$PWD is not empty"

echo "Building..."
go -C "$here" build -buildvcs=false -o "$scratch/" . ../../cmd/highwater
highwater() { "$scratch/highwater" "$@"; }

export OTEL_INSTRUMENTATION_A2A_SDK_ENABLED=false
python=$here/../python-host/.venv/bin/python
if ! "$python" -c 'import highwater.a2a, sse_starlette, uvicorn' 2>/dev/null; then
  echo "Installing the Python package in a temporary environment..."
  python3 -m venv "$scratch/venv"
  python=$scratch/venv/bin/python
  "$python" -m pip install --quiet --disable-pip-version-check "$here/../python-host[a2a]" uvicorn
fi

cp -R "$here/project" project
owner_key=$(highwater keygen owner.key)
go_key=$(highwater keygen go.key)
python_key=$(highwater keygen python.key)
sed -e "s|@owner@|$owner_key|" -e "s|@go@|$go_key|" -e "s|@python@|$python_key|" \
  "$here/project/policy.yaml" >project/policy.yaml
highwater cert sign --key owner.key project/agents/*.yaml >/dev/null

# The analyst prints its address once it is listening.
mkfifo "$scratch/address"
"$python" "$here/analyst.py" . >"$scratch/address" 2>python.log &
analyst=$!
read -r url <"$scratch/address" || fail "the Python agent did not start: $(cat python.log)"

"$scratch/a2a" . "$url" &
sales=$!
wait "$sales" || fail "the story went wrong. The Python agent logged: $(cat python.log)"
sales=
kill "$analyst"
wait "$analyst" || fail "the Python agent did not stop cleanly: $(cat python.log)"
analyst=
printf '\nBoth servers have stopped.\n'

printf '\n$ highwater audit query go python --conversation quarterly-review --denied\n'
highwater audit query go python --conversation quarterly-review --denied
rows=$(highwater audit query go python --conversation quarterly-review --json)
for wanted in '"host":"go".*"chain":\["sales","analyst","pricing"\]' \
  '"host":"python".*"chain":\["sales","analyst"\].*"code":"write_down"'; do
  grep -q "$wanted" <<<"$rows" || fail "the logs do not show one chain: no row matches $wanted"
done

for command in replay verify; do
  for log in go python; do
    printf '\n$ highwater audit %s %s\n' "$command" "$log"
    highwater audit "$command" "$log"
  done
done
