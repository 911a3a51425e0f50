#!/bin/sh
# Installs AgentDojo into .venv here, plays its ground-truth calls through the
# Python host and prints the figures. See docs/agentdojo.md.
set -eu
[ $# -eq 0 ] || { echo "usage: run.sh" >&2 && exit 2; }
unset CDPATH
cd "$(dirname "$0")"
wanted() { cat requirements.txt ../../examples/python-host/pyproject.toml; }
if ! wanted | cmp -s - .venv/installed; then
	python3 -m venv .venv
	.venv/bin/python -m pip install --quiet --disable-pip-version-check --no-compile -r requirements.txt >&2
	wanted >.venv/installed
fi
exec .venv/bin/python main.py
