#!/usr/bin/env bash
# Packs one binary as a .deb, for packaging/dist.sh. NATIVE is a build that runs on this machine.
#
#   build.sh BINARY NATIVE VERSION ARCH RELEASE_DIRECTORY
set -euo pipefail

binary=$1 native=$2 version=$3 arch=$4 release=$5
here=packaging/deb
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
chmod 0755 "$root"

# put MODE DIRECTORY FILE...
put() {
	mkdir -p "$root/$2"
	install -m "$1" "${@:3}" "$root/$2"
}

# completion SHELL PATH
completion() {
	mkdir -p "$root/${2%/*}"
	"$native" completion "$1" >"$root/$2"
}

put 0755 usr/bin "$binary"
put 0644 etc/binlogd $here/binlogd.yaml $here/environment
put 0644 usr/lib/systemd/system $here/binlogd.service
put 0644 usr/lib/sysusers.d $here/binlogd.conf
completion bash usr/share/bash-completion/completions/binlogd
completion zsh usr/share/zsh/vendor-completions/_binlogd
completion fish usr/share/fish/vendor_completions.d/binlogd.fish

# The manual keeps the checkout's layout, so that the links between its pages hold and its examples run.
doc=usr/share/doc/binlogd
put 0644 $doc README.md CHANGELOG.md "$release/third-party-licenses.txt"
put 0644 $doc/packaging/monitoring packaging/monitoring/{alerts.yaml,dashboard.json}
find docs examples -type f | while read -r file; do put 0644 "$doc/${file%/*}" "$file"; done

kibibytes=$((($(find "$root" -type f -exec cat {} + | wc -c) + 1023) / 1024))
put 0755 DEBIAN $here/{postinst,prerm,postrm}
sed "s/@VERSION@/$version/; s/@ARCH@/$arch/; s/@SIZE@/$kibibytes/" $here/control >"$root/DEBIAN/control"
(cd "$root" && find etc -type f | sort | sed 's|^|/|' >DEBIAN/conffiles)
(cd "$root" && find usr -type f -exec md5sum {} + | sort -k 2 >DEBIAN/md5sums)

dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$release/binlogd_${version}_$arch.deb" >/dev/null
