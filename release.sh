#!/bin/sh
# Builds what a release ships into dist/. It needs Go, Python 3.11+ and Node 20+.
set -eu
cd "$(dirname "$0")"

./build.sh --check
go test -run '^TestRelease' ./tests
version=$(sed -n 's/^	Release = "\(.*\)"/\1/p' abi/machine.go)
dist=$PWD/dist
rm -rf "$dist"
mkdir "$dist"
cp LICENSE host/highwater.wasm host/highwater.wasm.sha256 "$dist"

toolchain=$(sed -n 's/^toolchain //p' go.mod)
for target in linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64; do
	(
		export GOTOOLCHAIN="$toolchain" GOOS="${target%-*}" GOARCH="${target#*-}" GOFLAGS= GOWORK=off CGO_ENABLED=0
		go build -trimpath -buildvcs=false -ldflags='-s -w' -o "$dist/highwater-$version-$target$(go env GOEXE)" ./cmd/highwater
	)
done

python3 -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir "$dist" ./examples/python-host
(
	cd examples/node-host
	[ node_modules/.package-lock.json -nt package-lock.json ] || npm ci --no-audit --no-fund
	npm pack --silent --pack-destination "$dist" >/dev/null
)

cd "$dist"
sums=$(shasum -a 256 -- *)
echo "$sums" | tee SHA256SUMS
