#!/bin/sh
# Builds host/highwater.wasm and its pin. With --check, fails unless the
# committed ones equal a rebuild. The bytes depend only on the source and on
# the Go release that go.mod names.
set -eu
cd "$(dirname "$0")"

GOTOOLCHAIN=$(sed -n 's/^toolchain //p' go.mod)
export GOTOOLCHAIN GOFLAGS= GOEXPERIMENT= GOWASM= GOFIPS140=off GOWORK=off CGO_ENABLED=0

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -trimpath -buildvcs=false \
	-ldflags='-s -w -buildid=' -o "$scratch/highwater.wasm" ./guest
go run ./internal/finish "$scratch/highwater.wasm" >"$scratch/highwater.wasm.sha256"

for file in highwater.wasm highwater.wasm.sha256; do
	if [ "${1-}" != --check ]; then
		cp "$scratch/$file" "host/$file.new"
		mv "host/$file.new" "host/$file"
	elif ! cmp -s "$scratch/$file" "host/$file"; then
		echo "host/$file differs from a rebuild; run ./build.sh and commit the result" >&2
		exit 1
	fi
done
cat host/highwater.wasm.sha256
