#!/usr/bin/env bash
# Runs every fuzz target of the module in turn, since `go test -fuzz` takes only one at a time.
#
#   fuzz.sh TIME_FOR_EACH
set -euo pipefail

fuzztime=${1:?usage: fuzz.sh TIME_FOR_EACH}
packages=$(go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' ./...)
for package in $packages; do
	tests=$(go test -list '^Fuzz' "$package")
	for target in $(grep '^Fuzz' <<<"$tests" || true); do
		echo "== $package $target"
		# By default each new input is minimised for up to a minute, which leaves large ones no time for fuzzing.
		go test -run '^$' -fuzz "^$target\$" -fuzztime "$fuzztime" -fuzzminimizetime 1x "$package"
	done
done
