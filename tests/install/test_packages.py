"""Each way to install gives a gpuguard that works outside the checkout."""

import re
import shutil
import sys

import pytest

LOAD_BINDING = "import gpuguard.replay; print(open('/proc/self/maps').read())"


@pytest.fixture
def assert_works(shell, work):
    def check(prefix, gpuguard, python=sys.executable, **variables):
        assert shell(gpuguard, "check", status=1, cwd=work, **variables).startswith("train.py:3:")
        assert list(prefix.rglob("lib/gpuguard/libgpuguard-probe.so"))
        assert list(prefix.rglob("share/doc/gpuguard/licenses/tree-sitter"))
        assert shell(python, "-m", "gpuguard", "--version", **variables).startswith("gpuguard 0.")
        loaded = re.findall(
            r"/\S+libgpuguard_replay\S+", shell(python, "-c", LOAD_BINDING, **variables)
        )
        assert loaded and loaded[0].startswith(str(prefix))

    return check


@pytest.fixture
def pip_install(shell, tmp_path):
    def install(requirement):
        shell(sys.executable, "-m", "venv", tmp_path / "env")
        shell(tmp_path / "env/bin/pip", "install", "--no-index", requirement)
        return tmp_path / "env"

    return install


def test_the_tarball(packages, shell, tmp_path, assert_works):
    shell("tar", "-xzf", packages[".gz"], "-C", tmp_path)
    (prefix,) = tmp_path.glob("gpuguard-*")
    assert_works(prefix, prefix / "bin/gpuguard", PYTHONPATH=prefix / "python")


def test_the_debian_package(packages, shell, tmp_path, assert_works):
    if ".deb" not in packages:
        pytest.skip("dpkg-deb is not installed")
    root = tmp_path / "root"
    (root / "var/lib/dpkg").mkdir(parents=True)
    options = [f"--root={root}", f"--log={root}/log", "--force-not-root,depends,bad-path"]
    shell("dpkg", *options, "--install", packages[".deb"])
    assert_works(root, root / "usr/bin/gpuguard", PYTHONPATH=root / "usr/lib/python3/dist-packages")


def test_the_wheel(packages, pip_install, assert_works):
    prefix = pip_install(packages[".whl"])
    assert_works(prefix, prefix / "bin/gpuguard", prefix / "bin/python")


def test_pip_from_a_git_address(source, tmp_path, commit, pip_install, assert_works):
    copy = tmp_path / "source"
    # Other tests write to __pycache__ meanwhile.
    left_out = shutil.ignore_patterns(".*", "build", "build-*", "tests", "__pycache__")
    shutil.copytree(source, copy, ignore=left_out)
    commit(copy)
    prefix = pip_install(f"git+{copy.as_uri()}")
    assert_works(prefix, prefix / "bin/gpuguard", prefix / "bin/python")
