#!/bin/bash
# Reaches other Debian releases through the mirror that this machine's apt uses. The machine's own
# sources and package lists are not touched, and signatures are checked with Debian's keyring.
#
#   debian-suite.sh mirror
#       prints the mirror's address, for mmdebstrap
#   debian-suite.sh setup FOLDER ARCHITECTURE SUITE...
#       makes FOLDER/apt.conf and its lists, for `apt-get -c FOLDER/apt.conf download PACKAGE`
set -euo pipefail

keyring=/usr/share/keyrings/debian-archive-keyring.gpg

fail() {
    echo "debian-suite: $1" >&2
    exit 1
}

mirror() {
    local uri
    # shellcheck disable=SC2016 # apt's own variable
    uri=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
    [[ -n $uri ]] || fail "apt knows no Debian mirror; 'apt-get update' may help"
    echo "${uri%/}"
}

setup() {
    local state architecture=$2 uri suite
    state=$(realpath -m "$1")
    shift 2
    uri=$(mirror)
    mkdir -p "$state/lists/partial" "$state/archives/partial" "$state/none"
    : >"$state/status"
    for suite; do
        echo "deb [signed-by=$keyring] $uri $suite main"
    done >"$state/sources.list"
    cat >"$state/apt.conf" <<CONF
#clear APT::Architectures;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
APT::Architecture "$architecture";
APT::Architectures { "$architecture"; };
APT::Install-Recommends "false";
APT::Sandbox::User "$(id -un)";
Acquire::Languages "none";
Acquire::Retries "3";
Dir::Cache "$state";
Dir::State "$state";
Dir::State::status "$state/status";
Dir::Etc::sourcelist "$state/sources.list";
Dir::Etc::sourceparts "$state/none";
Dir::Etc::preferencesparts "$state/none";
CONF
    apt-get -c "$state/apt.conf" -qq --error-on=any update || fail "cannot get the lists of $*"
}

case ${1:-} in
mirror | setup) "$@" ;;
*) fail "usage: debian-suite.sh mirror | setup FOLDER ARCHITECTURE SUITE..." ;;
esac
