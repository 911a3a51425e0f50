#!/usr/bin/env bash
# Goes from an mcpServers file to a drafted, then edited policy, and blocks a
# leak between two real MCP servers. Needs Go and Node 20+.
#
#   run.sh [DIR]    DIR, new or empty, keeps the project, the state and the logs
set -euo pipefail

fail() { echo "run.sh: $*" >&2; exit 1; }
step() { printf '\n== %s\n' "$*"; }

[[ $# -le 1 && ${1-} != -* ]] || fail "usage: run.sh [DIR]"
unset CDPATH HIGHWATER_STORE
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "${1:-$scratch/run}"
DEMO=$(cd "${1:-$scratch/run}" && pwd -P)
export DEMO
[[ -z $(ls -A "$DEMO") ]] || fail "$DEMO is not empty"
cd "$(dirname "${BASH_SOURCE[0]}")"

echo "Building..."
[[ node_modules/.package-lock.json -nt package-lock.json ]] || npm ci --silent --no-audit --no-fund
go build -buildvcs=false -o "$scratch/bin/" ../../cmd/highwater
PATH=$scratch/bin:$PATH
mkdir "$DEMO/hr" "$DEMO/site"
echo "Dana earns 182,000." >"$DEMO/hr/pay.txt"

step "1. Draft a policy from servers.json"
highwater draft --servers servers.json "$DEMO/project"
policy=$DEMO/project/policy.yaml
echo
sed -n '/^  hr__read_text_file:/,/^$/p' "$policy"

step "2. Edit it: keep two tools, and decide their levels"
{ sed '/^tools:/,$d' "$policy"; cat tools.yaml; } >"$scratch/edited"
cp "$scratch/edited" "$policy"
cat tools.yaml
highwater check "$DEMO/project"

step "3. Call the servers through the gateway, which starts anew for each call"
flags=(--project "$DEMO/project" --servers servers.json --agent assistant --state "$DEMO/state")
call() {
  local status=0
  node client.mjs "$2" "$3" highwater gateway "${flags[@]}" 2>>"$DEMO/gateway.log" || status=$?
  [[ $status == "$1" ]] || fail "$2 did not end as expected: $(tail "$DEMO/gateway.log")"
}
allowed=0 blocked=3
call $allowed site__write_file '{"path": "news.txt", "content": "We are hiring."}'
call $allowed hr__read_text_file '{"path": "pay.txt"}'
call $blocked site__write_file '{"path": "pay.txt", "content": "Dana earns 182,000."}'
[[ $(ls "$DEMO/site") == news.txt ]] || fail "the site should hold only news.txt"

step "4. See the label and its source, and verify the audit log"
highwater gateway status "${flags[@]}"
highwater audit verify "$DEMO"/state/audit/*

printf '\nThe leak was blocked.\n'
