#!/bin/bash
# Usage: image.sh FOLDER BASE_TAR BUSYBOX
# Builds the Containerfile with buildah into FOLDER/cgtally.tar, and FOLDER/busybox.tar for other
# pods. The base is a root from root.sh, so that no registry is needed. Layers stay in FOLDER.
set -euo pipefail

[[ ${IMAGE_UNSHARED:-} ]] || IMAGE_UNSHARED=1 exec unshare --mount --propagation private "$0" "$@"
folder=$(realpath -m "$1") base=$2 busybox=$3
export BUILDAH_ISOLATION=chroot
mkdir -p "$folder"

build() {
    buildah --root "$folder/store" --runroot "$folder/run" --storage-driver overlay "$@"
}

# from_scratch NAME SOURCE DESTINATION CONFIG...
from_scratch() {
    local container
    build inspect --type image "localhost/$1" &>/dev/null && return
    container=$(build from scratch)
    build add --quiet "$container" "$2" "$3"
    build config --env PATH=/usr/sbin:/usr/bin:/sbin:/bin "${@:4}" "$container"
    build commit --quiet --rm "$container" "localhost/$1" >/dev/null
}

from_scratch base "$base" /
from_scratch busybox "$busybox" /bin/busybox --cmd '/bin/busybox sleep 1000000'
build build --layers --pull-never --build-arg BASE=localhost/base \
    ${CFLAGS:+--build-arg "CFLAGS=$CFLAGS"} -t docker.io/library/cgtally \
    -f tools/deploy/Containerfile .
rm -f "$folder"/*.tar
build push --quiet docker.io/library/cgtally "docker-archive:$folder/cgtally.tar:cgtally:latest"
build push --quiet localhost/busybox "docker-archive:$folder/busybox.tar:busybox:latest"
