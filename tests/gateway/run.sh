#!/bin/sh
# Tests the gateway with the official clients, real servers and the conformance
# package. PYTHON must have pytest and mcp 2; by default it is that of test.sh.
set -eu
cd "$(dirname "$0")"
root=$PWD/../..
[ node_modules/.package-lock.json -nt package-lock.json ] || npm ci --no-audit --no-fund
go build -o "$root/build/" "$root/cmd/highwater" github.com/modelcontextprotocol/go-sdk/conformance/everything-server
PATH=$root/build:$PATH
unset HIGHWATER_STORE
node --test --test-concurrency=1 ./*.test.mjs
"${PYTHON:-$root/examples/python-host/.venv/bin/python}" -m pytest -q test_client.py
