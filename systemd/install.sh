#!/bin/sh
# Installs or upgrades the cloudidsd service:  sudo systemd/install.sh [WHEEL | FOLDER | git+URL]
#
# Each run makes a new environment beside the running one, which is left alone until the new one has
# compiled. Without an argument it installs the checkout that holds this script.
# EXTRAS=fleet adds that optional part, now and at later upgrades.
set -eu
umask 022

home=/opt/cloudidsd
package=${1:-$(cd "$(dirname "$0")/.." && pwd)}

fail() {
    echo "install.sh: $*" >&2
    exit 2
}

# The unit hides /home and /root, so a Python from there would not do.
# constraints.txt names versions that have no wheels for a later Python than 3.14.
system_python() {
    for python in /usr/bin/python3 /usr/bin/python3.1[1-9] /usr/local/bin/python3 /usr/local/bin/python3.1[1-9]; do
        if "$python" -I -c 'import ensurepip, sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 14))' \
            2>/dev/null; then
            echo "$python"
            return
        fi
    done
}

[ "$(id -u)" = 0 ] || fail "run this as root"
[ ! -e /usr/lib/systemd/system/cloudidsd.service ] || fail "the package cloudidsd is installed; upgrade it with apt"
python=$(system_python)
uv=${UV:-$(command -v uv || true)}
[ -n "$python$uv" ] || fail "needs Python 3.11 to 3.14 with venv (python3-venv, python3.11), or uv, which \
brings its own: sudo UV=\"\$(command -v uv)\" $0"

mkdir -p "$home/releases"
exec 9>"$home/lock"
flock -n 9 || fail "another installation is running"
previous=$(readlink /usr/local/bin/cloudidsd || true)
release=$(mktemp -d "$home/releases/$(date -u +%Y%m%d-%H%M%S)-XXX")
chmod 755 "$release"
trap '[ "$(readlink /usr/local/bin/cloudidsd)" = "$release/bin/cloudidsd" ] || rm -rf "$release"' EXIT
trap 'exit 130' INT TERM

extras=${EXTRAS-$(cat "$home/extras" 2>/dev/null || true)}
case $package in
*://*) requirement="cloudidsd[notify${extras:+,$extras}] @ $package" ;;
*) requirement="$(realpath "$package")[notify${extras:+,$extras}]" ;;
esac

set -- "$requirement"
# A checkout names the versions that it was tested with.
[ ! -f "$package/constraints.txt" ] || set -- --constraint "$package/constraints.txt" "$@"

echo "installing $package into $release"
if [ -n "$uv" ]; then
    export UV_PYTHON_INSTALL_DIR="$home/python"
    if [ -n "$python" ]; then
        "$uv" venv --quiet --python "$python" "$release"
    else
        "$uv" venv --quiet --python-preference only-managed --python 3.13 "$release"
    fi
    "$uv" pip install --quiet --python "$release" --link-mode copy --compile-bytecode \
        --refresh-package cloudidsd "$@"
else
    "$python" -I -m venv "$release"
    "$release/bin/pip" install --quiet --disable-pip-version-check "$@"
fi
"$release/bin/cloudidsd" service install
echo "$extras" >"$home/extras"

# The release before this one stays, to go back to.
for old in "$home"/releases/*; do
    [ "$old" = "$release" ] || [ "$old/bin/cloudidsd" = "$previous" ] || rm -rf "$old"
done
