#!/usr/bin/env bash
# Installs the programs that the tests and linters need, each into its own directory of a cache.
# It needs no root, starts no service and changes nothing outside the cache.
#
#   install-tools.sh CACHE TOOL...
#
# Afterwards CACHE/TOOL/bin holds the tool's programs and CACHE/TOOL/.installed marks it whole.
# A tool that cannot be installed is reported, the rest are still tried, and the exit status is 1.
set -uo pipefail

from_conda() {
	local prefix=$1
	shift
	if ! command -v micromamba >/dev/null; then
		echo "micromamba is not on PATH; see https://mamba.readthedocs.io for how to install it"
		return 1
	fi
	micromamba create --yes --no-rc --root-prefix "$cache/micromamba" --prefix "$prefix" \
		--override-channels --channel conda-forge "$@"
}

# private_apt keeps its lists and downloads in the cache. The machine's own configuration is
# read for its mirrors and proxies, but its hooks are dropped: they write to system directories.
private_apt() {
	apt-get --config-file "$apt_dir/apt.conf" "$@"
}

prepare_apt() {
	[ -z "${apt_dir:-}" ] || return 0
	apt_dir=$cache/apt
	mkdir -p "$apt_dir/lists/partial"
	cat >"$apt_dir/apt.conf" <<-CONF
		#clear APT::Update::Pre-Invoke;
		#clear APT::Update::Post-Invoke;
		#clear APT::Update::Post-Invoke-Success;
		Dir::State::Lists "$apt_dir/lists";
		Dir::Cache "$apt_dir";
		Debug::NoLocking "true";
		APT::Sandbox::User "$(id -un)";
	CONF
	# One unreachable third-party source must not stop us: a package that is really missing fails below.
	private_apt update || true
}

need_apt() {
	command -v apt-get >/dev/null && return
	echo "apt-get is not on PATH; this tool comes from Debian's packages: $*"
	return 1
}

# from_debian unpacks the packages, and those of their dependencies that the machine lacks.
from_debian() {
	local prefix=$1 deb
	shift
	need_apt "$@" || return 1
	prepare_apt
	mkdir -p "$prefix/debs/partial" "$prefix/root" "$prefix/bin"
	private_apt install --yes --download-only --reinstall --no-install-recommends \
		--option "Dir::Cache::Archives=$prefix/debs" "$@" || return 1
	for deb in "$prefix"/debs/*.deb; do
		dpkg-deb --extract "$deb" "$prefix/root" || return 1
	done
	rm -rf "$prefix/debs"
}

# launcher writes bin/NAME, which runs an unpacked program with the libraries unpacked beside it.
launcher() {
	local prefix=$1 program=$2 root=$1/root script
	script=$prefix/bin/$(basename "$program")
	cat >"$script" <<-SCRIPT
		#!/bin/sh
		export LD_LIBRARY_PATH="$root/usr/lib/$(uname -m)-linux-gnu:$root/usr/lib/$(uname -m)-linux-gnu/pulseaudio:$root/lib/$(uname -m)-linux-gnu"
		export LUA_PATH="$root/usr/share/sysbench/?.lua;;"
		export MARIADB_PLUGIN_DIR="$root/usr/lib/$(uname -m)-linux-gnu/libmariadb3/plugin"
		exec "$root/$program" "\$@"
	SCRIPT
	chmod +x "$script"
}

install_mariadb() {
	local prefix=$1 program
	from_debian "$prefix" mariadb-server mariadb-server-core mariadb-client mariadb-client-core libmariadb3 || return 1
	for program in sbin/mariadbd bin/mariadb bin/mariadb-{admin,binlog,dump,install-db}; do
		launcher "$prefix" "usr/$program"
	done
	"$prefix/bin/mariadbd" --version
}

# from_debian_suite unpacks packages of another release of Debian, with all their dependencies down to
# the C library. The mirror is the one from which the machine gets its own release.
from_debian_suite() {
	local prefix=$1 suite=$2 state=$1/apt mirror deb
	shift 2
	need_apt "$@" || return 1
	prepare_apt
	# shellcheck disable=SC2016 # $(REPO_URI) is apt's own placeholder.
	mirror=$(private_apt indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
	if [ -z "$mirror" ]; then
		echo "apt knows no mirror of Debian; this tool comes from Debian $suite: $*"
		return 1
	fi
	mkdir -p "$state/lists/partial" "$state/archives/partial" "$prefix/root" "$prefix/bin"
	: >"$state/status"
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >"$state/sources.list"
	local options=(-o "Dir::Etc::sourcelist=$state/sources.list" -o Dir::Etc::sourceparts=- -o "Dir::State::Lists=$state/lists"
		-o "Dir::State::status=$state/status" -o "Dir::Cache=$state")
	private_apt "${options[@]}" update --error-on=any || return 1
	private_apt "${options[@]}" install --yes --download-only --no-install-recommends "$@" || return 1
	for deb in "$state"/archives/*.deb; do
		dpkg-deb --extract "$deb" "$prefix/root" || return 1
	done
	rm -rf "$state"
}

# loader_launcher replaces a program that from_debian_suite has unpacked with a script that runs it through
# its own release's dynamic loader, and links bin/NAME to that. Scripts that look for the program in its
# usual place then find one that runs.
loader_launcher() {
	local prefix=$1 program=$1/root/$2 libraries loader
	libraries=$prefix/root/usr/lib/$(uname -m)-linux-gnu
	loader=$(echo "$libraries"/ld-linux-*.so.?)
	mv "$program" "$program.elf" || return 1
	cat >"$program" <<-SCRIPT
		#!/bin/sh
		export MARIADB_PLUGIN_DIR="$libraries/libmariadb3/plugin"
		exec "$loader" --library-path "$libraries" --argv0 "$program" "$program.elf" "\$@"
	SCRIPT
	chmod +x "$program"
	ln -s "$program" "$prefix/bin/"
}

install_mariadb_118() {
	local prefix=$1 program
	from_debian_suite "$prefix" trixie mariadb-server mariadb-client || return 1
	for program in sbin/mariadbd bin/{mariadb,my_print_defaults,resolveip} bin/mariadb-{admin,binlog,dump}; do
		loader_launcher "$prefix" "usr/$program" || return 1
	done
	ln -s "$prefix/root/usr/bin/mariadb-install-db" "$prefix/bin/"
	"$prefix/bin/mariadbd" --version | grep -F ' 11.8.'
}

install_sysbench() {
	from_debian "$1" sysbench libmariadb3 && launcher "$1" usr/bin/sysbench && "$1/bin/sysbench" --version
}

install_percona_toolkit() {
	local root=$1/root
	from_debian "$1" percona-toolkit libdbi-perl libdbd-mysql-perl libmariadb3 && launcher "$1" usr/bin/pt-slave-find || return 1
	sed -i "2i export PERL5LIB=\"$(echo "$root"/usr/lib/*/perl5/*):$root/usr/share/perl5\"" "$1/bin/pt-slave-find"
	"$1/bin/pt-slave-find" --version
}

install_backup_tools() {
	local program
	from_debian "$1" mariadb-backup mydumper libmariadb3 || return 1
	for program in mariadb-backup mydumper myloader; do
		launcher "$1" "usr/bin/$program" && "$1/bin/$program" --version || return 1
	done
}

install_strace() {
	from_debian "$1" strace && launcher "$1" usr/bin/strace && "$1/bin/strace" --version
}

# The driver is run with the machine's JDK.
install_connector_j() {
	from_debian "$1" libmariadb-java && java --version
}

install_exporter() {
	from_debian "$1" prometheus-mysqld-exporter && launcher "$1" usr/bin/prometheus-mysqld-exporter &&
		"$1/bin/prometheus-mysqld-exporter" --version
}

install_chromium() {
	from_debian "$1" chromium && launcher "$1" usr/lib/chromium/chromium && "$1/bin/chromium" --version
}

from_npm() {
	local prefix=$1
	shift
	if ! command -v npm >/dev/null; then
		echo "npm is not on PATH; it comes with Node.js 18 or later"
		return 1
	fi
	npm install --prefix "$prefix" --cache "$prefix/npm-cache" --ignore-scripts --no-audit --no-fund --no-update-notifier "$@"
}

install_tool() {
	local prefix=$cache/$1
	case $1 in
	mysql-5.7) from_conda "$prefix" mysql=5.7.20 ;;
	mysql-8.0) from_conda "$prefix" mysql-server=8.0.33 mysql-client=8.0.33 ;;
	mysql-8.4) from_conda "$prefix" mysql-server=8.4.2 mysql-client=8.4.2 ;;
	mysql-9.6) from_conda "$prefix" mysql-server=9.6.0 mysql-client=9.6.0 ;;
	docker-compose) from_conda "$prefix" docker-compose=5.5.1 ;;
	mariadb) install_mariadb "$prefix" ;;
	mariadb-11.8) install_mariadb_118 "$prefix" ;;
	sysbench) install_sysbench "$prefix" ;;
	minio) from_conda "$prefix" minio-server=2025.01.20 ;;
	backup-tools) install_backup_tools "$prefix" ;;
	galera) from_debian "$prefix" galera-4 ;;
	percona-toolkit) install_percona_toolkit "$prefix" ;;
	age) from_debian "$prefix" age && launcher "$prefix" usr/bin/age ;;
	strace) install_strace "$prefix" ;;
	connector-j) install_connector_j "$prefix" ;;
	mysqld-exporter) install_exporter "$prefix" ;;
	zongji) from_npm "$prefix" @vlasky/zongji@0.9.0 ;;
	powersync-zongji) from_npm "$prefix" @powersync/mysql-zongji@0.6.2 ;;
	chromium) install_chromium "$prefix" ;;
	promtool) from_debian "$prefix" prometheus && launcher "$prefix" usr/bin/promtool ;;
	golangci-lint-*) from_conda "$prefix" "golangci-lint=${1#golangci-lint-}" ;;
	*) echo "unknown tool" && return 1 ;;
	esac
}

if [ $# -lt 2 ]; then
	echo "usage: $0 CACHE TOOL..." >&2
	exit 2
fi
mkdir -p "$1" && cache=$(cd "$1" && pwd) || exit 1
shift

status=0
for tool in "$@"; do
	[ ! -e "$cache/$tool/.installed" ] || continue
	# Two checkouts may share the cache. The lock is held until this script exits.
	if [ -z "${locked:-}" ] && command -v flock >/dev/null; then
		exec 9>"$cache/install.lock" && flock 9 && locked=yes
		[ ! -e "$cache/$tool/.installed" ] || continue
	fi
	echo "installing $tool into $cache" >&2
	rm -rf "${cache:?}/${tool:?}"
	if install_tool "$tool" >"$cache/install.log" 2>&1; then
		touch "$cache/$tool/.installed"
	else
		echo "could not install $tool:" >&2
		tail -n 15 "$cache/install.log" >&2
		status=1
	fi
done
[ -z "${apt_dir:-}" ] || rm -rf "$apt_dir"
exit $status
