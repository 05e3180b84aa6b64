"""Each file, by its own project's checker."""

import os
import sys
from pathlib import Path

import pytest

from tests.conftest import ROOT
from tests.daemon.machine import run

DEPLOY = ROOT / "deploy"


def passes_and_a_mistake_does_not(check, name, right, wrong, folder):
    check(DEPLOY / name)
    (mistaken := folder / name).write_text((DEPLOY / name).read_text().replace(right, wrong))
    with pytest.raises(AssertionError, match=wrong):
        check(mistaken)


def test_the_package_is_at_most_150_megabytes(package):
    assert package.stat().st_size <= 150_000_000


def test_lintian_finds_no_error_that_is_not_explained(package, needs):
    needs("lintian")
    run("lintian", "--fail-on=error", "--tag-display-limit=3", package)


def test_the_daemonset_fits_the_schema_of_kubernetes(tmp_path):
    def check(path):
        run(Path(sys.executable).with_name("kubernetes-validate"), "--strict", path)

    passes_and_a_mistake_does_not(check, "daemonset.yaml", "hostNetwork", "nodeNetwork", tmp_path)


@pytest.mark.network
def test_the_user_data_fits_the_schema_of_cloud_init(tmp_path):
    """Debian's cloud-init is only unpacked: installed, it would set this machine up at its next boot."""

    def check(path):
        command = ["unshare", "--net", sys.executable, tmp_path / "usr/bin/cloud-init"]
        run(*command, "schema", "--config-file", path, env=os.environ | {"PYTHONPATH": str(library)})

    run("apt-get", "download", "cloud-init", cwd=tmp_path)
    run("dpkg-deb", "--extract", *tmp_path.glob("*.deb"), tmp_path)
    library = tmp_path / "usr/lib/python3/dist-packages"
    passes_and_a_mistake_does_not(check, "cloud-init.yaml", "permissions", "rights", tmp_path)
