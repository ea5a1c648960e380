"""Which files of a project reach the port, and as what."""

import json
import os
import subprocess

import pytest

CUDA = "void f() { cudaFree(0); }\n"


def everything(folder):
    return b"".join(p.read_bytes() for p in folder.rglob("*") if p.is_file() and not p.is_symlink())


def skipped(report):
    return {f["path"]: f["severity"] for f in report["findings"] if f["rule"] == "port-skipped"}


@pytest.mark.parametrize("repository", [None, "in", "."])
def test_what_git_ignores_stays_behind(port, tmp_path, repository):
    if repository:
        subprocess.run(["git", "init", "-q", tmp_path / repository], check=True)
    files = {
        ".gitignore": "*.key\nbuild/\nlocal.h\n",
        "a.cu": '#include "local.h"\n' + CUDA,
        "local.h": "// SECRET\n" + CUDA,
        "keys/id.key": "SECRET",
        "keys/README": "kept",
        "build/made.cu": "// SECRET",
    }
    report = port(files, "--out", "out", "--html", "page.html")
    assert b"SECRET" not in everything(tmp_path / "out") + (tmp_path / "page.html").read_bytes()
    assert "SECRET" not in json.dumps(report) and (tmp_path / "out/keys/README").exists()
    assert (skipped(report), report["status"]) == ({"in/a.cu": "warning"}, 1)
    assert port({}, "in/local.h", "--out", "named")["status"] == 0
    assert "hipFree" in (tmp_path / "named/local.h").read_text()


def test_a_project_that_an_outer_repository_ignores_is_ported(port, tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / ".gitignore").write_text("in/\n")
    port({"a.cu": CUDA, ".gitignore": "*.key\n", "id.key": ""}, "--out", "out")
    assert sorted(p.name for p in (tmp_path / "out").iterdir()) == ["a.cu", "gpuguard.patch"]


def test_a_repository_that_git_cannot_read_is_refused(port, tmp_path):
    report = port({"a.cu": CUDA, ".git": "gitdir: nowhere\n"}, "--out", "out")
    assert report["status"] == 2 and "what git ignores" in report["stderr"]
    assert not (tmp_path / "out").exists()


def test_modes_are_kept(port, tmp_path):
    modes = {"a.cu": 0o600, "key": 0o400, "run.sh": 0o755, "own": 0o700, "own/notes": 0o644}
    port({"a.cu": CUDA, "key": "", "run.sh": "", "own/notes": ""})
    for name, mode in modes.items():
        (tmp_path / "in" / name).chmod(mode)
    for _ in range(2):
        assert port({}, "--out", "out", "--force", "--html", "page.html")["status"] == 0
        assert {name: (tmp_path / "out" / name).stat().st_mode & 0o777 for name in modes} == modes
    for quoting in ("out/gpuguard.patch", "page.html"):
        assert (tmp_path / quoting).stat().st_mode & 0o077 == 0


def test_links_stay_links(port, tmp_path):
    port({"a.cu": '#include "far.h"\n#include "alias/b.h"\n', "real/b.h": CUDA})
    (tmp_path / "far").mkdir()
    for name in ("far.h", "key"):
        (tmp_path / "far" / name).write_text("// SECRET\n" + CUDA)
    links = {"far.h": "../far/far.h", "key": "../far/key", "more": "../far", "alias": "real"}
    for name, target in {**links, "whole": tmp_path / "in/real/b.h"}.items():
        (tmp_path / "in" / name).symlink_to(target)
    for _ in range(2):
        report = port({}, "--out", "out", "--force")
        assert {name: os.readlink(tmp_path / "out" / name) for name in links} == links
    assert b"SECRET" not in everything(tmp_path / "out") and "SECRET" not in json.dumps(report)
    assert "hipFree" in (tmp_path / "out/whole").read_text()
    assert (skipped(report), report["status"]) == ({"in/far.h": "warning", "in/more": "warning"}, 1)

    assert port({}, "--out", "deep/er", "--fail-on", "never")["status"] == 2
    assert (tmp_path / "deep/er/key").samefile(tmp_path / "far/key")
    assert skipped(port({}, "in/more", "in/far.h", "--out", "out", "--force")) == {}
    assert "hipFree" in (tmp_path / "out/more/far.h").read_text()
    assert "cudaFree" in (tmp_path / "far/far.h").read_text()


@pytest.mark.parametrize("option", ["-o", "--patch", "--html", "--write-baseline"])
@pytest.mark.parametrize("target", ["in/a.cu", "in/Makefile", "expected"])
def test_no_output_replaces_an_input(port, tmp_path, option, target):
    (tmp_path / "expected").write_text("mine")
    files = {"a.cu": "mine", "Makefile": "mine"}
    report = port(files, option, target, "--verify", "--expect", "expected")
    assert report["status"] == 2 and target in report["stderr"]
    assert (tmp_path / target).read_text() == "mine"


@pytest.mark.parametrize("option", ["-o", "--patch", "--html", "--write-baseline"])
def test_an_output_in_the_project_can_be_written_again(port, option):
    assert [port(CUDA, option, "in/result")["status"] for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("name", ["cuda/own.cuh", "device_functions.h"])
def test_an_own_header_is_not_taken_for_one_of_cuda(port, tmp_path, name):
    report = port({"src/a.cu": f'#include "{name}"\n', f"include/{name}": CUDA}, "--out", "out")
    assert f'#include "{name}"' in (tmp_path / "out/src/a.cu").read_text()
    assert report["findings"] == []


def test_compile_commands_say_which_header_is_meant(gpuguard, port, tmp_path):
    entry = {"directory": "..", "file": "src/a.cu", "command": "nvcc --options-file build/a.rsp"}
    files = {"src/a.cu": "#include <own.h>\n", "one/own.h": CUDA, "two/own.h": CUDA}
    port({**files, "build/compile_commands.json": json.dumps([entry]), "build/a.rsp": "-I two"})
    gpuguard("port", "in/src", "--out", "out")
    assert "hipFree" in (tmp_path / "out/two/own.h").read_text()
    assert not (tmp_path / "out/one").exists()
    report = port({"build/compile_commands.json": "[{}]"})
    assert report["status"] == 2 and "compile_commands.json: entry 1" in report["stderr"]


def test_source_that_is_not_ported_is_named(port, tmp_path):
    kernel = '"__global__ void k() {}"'
    port({"a.cu": f"auto code = {kernel};", "b.py": f"code = {kernel}", ".old/c.cu": CUDA})
    (tmp_path / "in/c.cu").symlink_to(".old/c.cu")
    assert skipped(port({})) == dict.fromkeys(["in/a.cu", "in/b.py", "in/c.cu"], "warning")
