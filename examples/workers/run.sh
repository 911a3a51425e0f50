#!/usr/bin/env bash
# Starts PostgreSQL and two workers on loopback, shows a label following a
# conversation from one to the other, revokes an agent in both, prints the
# denial's metric, verifies both logs and stops what it started.
# Needs Go, Python 3.11+, curl and PostgreSQL's server programs.
#
#   run.sh [DIR]    DIR, new or empty, keeps the project and the logs
set -euo pipefail

fail() { echo "run.sh: $*" >&2; exit 1; }

[[ $# -le 1 && ${1-} != -* ]] || fail "usage: run.sh [DIR]"
unset CDPATH
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
for programs in /usr/lib/postgresql/*/bin; do PATH=$PATH:$programs; done # Debian's place
initdb=$(command -v initdb) || fail "PostgreSQL's initdb is not on the PATH"
scratch=$(mktemp -d)
database=$(mktemp -d)
workers=()

postgres() ( # PostgreSQL refuses to run as root.
  cd "$database"
  if [[ $EUID -eq 0 ]]; then exec runuser -u nobody -- "${initdb%/*}/$1" "${@:2}"; fi
  exec "${initdb%/*}/$1" "${@:2}"
)

stop_workers() {
  for pid in ${workers[@]+"${workers[@]}"}; do kill "$pid" 2>/dev/null || true; done
  workers=()
  wait
}

stop() {
  stop_workers
  [[ ! -e $database/data/postmaster.pid ]] || postgres pg_ctl -D data -m immediate -s stop
  rm -rf "$scratch" "$database"
}
trap stop EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

mkdir -p "${1:-$scratch/run}"
cd "${1:-$scratch/run}"
[[ -z $(ls -A) ]] || fail "$PWD is not empty"

echo "Building..."
go -C "$here" build -buildvcs=false -o "$scratch/" ../../cmd/highwater
highwater() { "$scratch/highwater" "$@"; }
highwater init project >/dev/null

python=${PYTHON:-$here/../python-host/.venv/bin/python}
if ! "$python" -c 'import highwater, opentelemetry.sdk, psycopg, uvicorn' 2>/dev/null; then
  echo "Installing the Python package in a temporary environment..."
  python3 -m venv "$scratch/venv"
  python=$scratch/venv/bin/python
  "$python" -m pip install --quiet --disable-pip-version-check \
    "$here/../python-host[postgres,otel]" opentelemetry-sdk uvicorn
fi

echo "Starting PostgreSQL and two workers..."
password=$("$python" -c 'import secrets; print(secrets.token_hex())')
port=$("$python" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
echo "$password" >"$database/password"
[[ $EUID -ne 0 ]] || chown -R nobody "$database"
postgres initdb -D data -U highwater -A scram-sha-256 --pwfile password --no-sync >/dev/null
postgres pg_ctl -D data -l log -o "-p $port -h 127.0.0.1 -k ''" -s -w start

ports=()
mkfifo "$scratch/port"
for n in 1 2; do
  PGPASSWORD=$password "$python" "$here/worker.py" project \
    "postgres://highwater@127.0.0.1:$port/postgres" logs >"$scratch/port" 2>"worker-$n.log" &
  workers+=($!)
  read -r "ports[$n]" <"$scratch/port" || fail "worker $n did not start: $(cat "worker-$n.log")"
done

ask() { curl --silent --show-error --noproxy '*' --max-time 60 "http://127.0.0.1:${ports[$1]}/$2"; }

expect() { # WORKER PATH CODE
  code=$(ask "$1" "$2")
  printf '  worker %s  %-20s %s\n' "$1" "$2" "$code"
  [[ $code == "$3" ]] || fail "expected $3. The worker logged: $(cat "worker-$1.log")"
}

printf '\nA label follows its conversation:\n'
expect 2 c1/post-on-blog ok
expect 1 c1/read-crm ok
expect 2 c1/post-on-blog write_down
expect 2 c2/post-on-blog ok

printf '\nBefore and after the analyst is listed in revocations.yaml, with no restart:\n'
for n in 1 2; do expect "$n" c3/ask-analyst ok; done
echo "- {agent: analyst, through: $(date -u +%Y-%m-%dT%H:%M:%SZ)}" >project/revocations.yaml
for n in 1 2; do
  for _ in {1..100}; do
    [[ $(ask "$n" c3/ask-analyst) == ok ]] || break
    sleep 0.25
  done
  expect "$n" c3/ask-analyst cert_revoked
done

printf '\nThe denials that worker 2 has counted, and its last log line:\n'
ask 2 metrics | sed 's/^/  /'
tail -n 1 worker-2.log | sed 's/^/  /'

stop_workers
for log in logs/*; do
  for command in verify replay; do
    printf '\n$ highwater audit %s %s\n' "$command" "$log"
    highwater audit "$command" "$log"
  done
done
