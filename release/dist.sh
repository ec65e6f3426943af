#!/usr/bin/env bash
# Builds the command for each OS/ARCH, and fills dist/ with archives and checksums.
set -euo pipefail
cd "$(dirname "$0")/.."

if (($# < 2)) || [[ ! $1 =~ ^[[:alnum:]][[:alnum:].+-]*$ ]]; then
	echo "usage: $0 VERSION OS/ARCH..., with a version such as v1.0.0" >&2
	exit 2
fi
version=$1
shift

rm -rf dist
mkdir dist
for platform; do
	export CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/}
	name=weir_${version}_${GOOS}_$GOARCH
	go build -trimpath -ldflags "-s -w -X main.version=$version" -o "dist/$name/" ./cmd/weir
	git ls-files -z README.md 'LICENSE*' 'docs/*.md' 'docs/*.svg' | tar -c --null -T - | tar -x -C "dist/$name"
	if [[ $GOOS == windows ]]; then
		(cd dist && zip -qrX "$name.zip" "$name")
	else
		tar -czf "dist/$name.tar.gz" --owner=0 --group=0 --numeric-owner -C dist "$name"
	fi
	rm -r "dist/$name"
done

cd dist
if command -v sha256sum >/dev/null; then sha256sum weir_*; else shasum -a 256 weir_*; fi | tee SHA256SUMS
