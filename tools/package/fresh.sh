#!/bin/sh
# Usage: fresh.sh ROOT_TAR WORKLOAD CHECK ARGUMENT...
# Runs one check in a new minimal Debian, from tools/fleet/root.sh:
#   commands TARGET...  a user runs `sudo make TARGET` on a clone, for each target
#   too_old             the same, where libbpf is too old: it must say so, and install nothing
#   packages FOLDER     with no compiler, the packages are installed, run and purged
#   rpm FOLDER          the same for the RPM packages
#   portable PROGRAM    it counts with no library installed
set -eu

tar=$1 workload=$2 check=$3
shift 3
# shellcheck source=tools/package/common.sh
. tools/package/common.sh
root=$scratch/root

install_in_root() {
    enter "$root" apt-get update -qq
    enter "$root" apt-get install -y -qq --no-install-recommends "$@" >"$scratch/apt.log" 2>&1 ||
        fail "apt-get install $*: $(tail "$scratch/apt.log")"
}

# All that the README takes for granted.
add_user() {
    install_in_root make passwd sudo
    enter "$root" useradd --create-home user
    echo 'user ALL=(ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/user"
    clone_checkout "$root/home/user/cgtally"
    enter "$root" chown -R user: /home/user
}

sudo_make() {
    enter "$root" runuser -u user -- sh -c "cd /home/user/cgtally && sudo make $1"
}

fresh_commands() {
    add_user
    for target; do
        echo "== sudo make $target"
        sudo_make "$target" || fail "sudo make $target"
    done
}

fresh_too_old() {
    add_user
    ! sudo_make run >"$scratch/make.log" 2>&1 || fail "it builds"
    grep 'libbpf .* is too old' "$scratch/make.log" || fail "it says: $(tail "$scratch/make.log")"
    [ ! -e "$root/usr/bin/gcc" ] || fail "packages were installed first"
}

fresh_packages() {
    cp "$1"/cgtally_*.deb "$1"/cgtally-tables_*.deb "$1"/libcgtally0_*.deb "$root/tmp"
    # shellcheck disable=SC2046 # a list of words
    install_in_root $(cd "$root" && printf '/%s\n' tmp/*.deb)
    [ -z "$(find "$root/etc/systemd" -name cgtally.service)" ] || fail "the unit was enabled"
    check_packaged "$root" "$workload"
    enter "$root" dpkg --purge cgtally cgtally-tables libcgtally0 >/dev/null
    [ -z "$(find "$root/etc" "$root/usr" -name '*cgtally*')" ] || fail "purging leaves files behind"
}

# Debian's libraries are not in rpm's database.
fresh_rpm() {
    cp "$1"/*/*.rpm "$root/tmp"
    install_in_root rpm libbpf1 libjson-c5 libmicrohttpd12 libncursesw6 libyaml-0-2
    enter "$root" sh -c 'rpm --install --nodeps /tmp/*.rpm 2>/dev/null'
    check_packaged "$root" "$workload"
    enter "$root" rpm --erase cgtally cgtally-tables cgtally-libs cgtally-devel 2>/dev/null
    [ -z "$(find "$root/etc" "$root/usr" -name '*cgtally*')" ] || fail "erasing leaves files behind"
}

fresh_portable() {
    # Ubuntu 22.04 has glibc 2.35 and GnuTLS 3.7.3.
    ! objdump -T "$1" | grep -E 'GLIBC_2\.(3[6-9]|[4-9][0-9])|GNUTLS_3_(7_[4-9]|[89])' ||
        fail "it needs newer libraries than those of Ubuntu 22.04"
    cp "$1" "$workload" "$root"
    check_main_job /tmp /workload enter "$root" /cgtally
}

mkdir "$root"
tar -x -f "$tar" -C "$root"
cp /etc/hosts /etc/resolv.conf "$root/etc"
proxy=${http_proxy:-}
eval "$(apt-config shell proxy Acquire::http::Proxy)"
[ -z "$proxy" ] || echo "Acquire::http::Proxy \"$proxy\";" >"$root/etc/apt/apt.conf.d/90proxy"
# The root shares this machine's network and processes, so it must start no service.
printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d"
chmod +x "$root/usr/sbin/policy-rc.d"
"fresh_$check" "$@"
echo "A fresh Debian $(cat "$root/etc/debian_version") passes: $check $*"
