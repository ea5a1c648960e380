"""What an installed tree offers to other tools."""

import os
import re
import shutil

import pytest
import yaml

GLIBC = re.compile(r"lib(c|m|dl|pthread|rt)\.so|ld-linux|libgpuguard")


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@pytest.fixture
def path(tree):
    return f"{tree}/bin:{os.environ['PATH']}"


def test_binaries_need_only_glibc(tree, shell):
    # wgpu-native is not built here, and is loaded only for WebGPU.
    libraries = [path for path in (tree / "lib").rglob("*.so") if "wgpu" not in path.name]
    for binary in [tree / "bin/gpuguard", *libraries]:
        needed = re.findall(r"NEEDED.*\[(.*)\]", shell("readelf", "-d", binary))
        assert [name for name in needed if not GLIBC.match(name)] == [], binary


@pytest.mark.parametrize("name", ["replay", "chips"])
def test_a_library_is_versioned_and_exports_only_its_own_names(tree, shell, name):
    library = tree / f"lib/libgpuguard_{name}.so"
    assert f"soname: [{library.name}.0]" in shell("readelf", "-d", library)
    symbols = shell("nm", "-D", "--defined-only", "--format=just-symbols", library).split()
    assert symbols and [symbol for symbol in symbols if not symbol.startswith("gg_")] == []


def test_an_outside_program_builds_with_pkg_config(tree, source, shell, tmp_path):
    flags = shell(
        "pkg-config", "--cflags", "--libs", "gpuguard", PKG_CONFIG_PATH=tree / "lib/pkgconfig"
    )
    program = source / "tests/install/outside/main.c"
    shell("cc", "-std=c11", "-Wall", "-Werror", program, *flags.split(), "-o", tmp_path / "outside")
    assert shell(tmp_path / "outside", LD_LIBRARY_PATH=tree / "lib") == "both libraries answer\n"


def test_an_outside_program_builds_with_cmake(tree, source, shell, tmp_path):
    outside = source / "tests/install/outside"
    shell("cmake", "-S", outside, "-B", tmp_path, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={tree}")
    shell("cmake", "--build", tmp_path)
    assert shell(tmp_path / "outside") == "both libraries answer\n"


@needs("mandoc")
def test_the_man_page_is_sound_and_has_each_command(tree, shell):
    page = tree / "share/man/man1/gpuguard.1"
    shell("mandoc", "-Tlint", "-Wwarning", page)
    text = re.sub(".\b", "", shell("mandoc", "-Tascii", page))
    for words in ("gpuguard run", "gpuguard chips evolve", "--write-baseline=FILE", "stream-race"):
        assert words in text


COMPLETIONS = [
    ("gpuguard ex", "explain"),
    ("gpuguard check --stag", "--staged"),
    ("gpuguard check --format sa", "sarif"),
    ("gpuguard explain blo", "blocking-upload"),
    ("gpuguard chips evo", "evolve"),
]


@pytest.mark.parametrize(("typed", "expected"), COMPLETIONS)
def test_bash_completes(tree, shell, path, typed, expected):
    script = """source "$0"; COMP_WORDS=($1); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _gpuguard_complete gpuguard "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"
    """
    file = tree / "share/bash-completion/completions/gpuguard"
    assert shell("bash", "-c", script, file, typed, PATH=path) == f"{expected}\n"


@needs("zsh")
@pytest.mark.parametrize(("typed", "expected"), COMPLETIONS)
def test_zsh_completes(tree, shell, path, typed, expected):
    # Types into an interactive zsh, presses Tab, then has it print the line.
    script = r"""zmodload zsh/zpty; zpty inner zsh -f
        zpty -w inner "fpath=($0 \$fpath); autoload compinit; compinit -uD; bindkey -e"
        zpty -w inner "echo RE''ADY"
        zpty -r inner seen '*READY*'
        zpty -w inner "$1"$'\t\001'"print -r LI''NE "$'\005'" EN''D"
        zpty -r inner seen '*LINE*END*'; print -r -- $seen
    """
    folder = tree / "share/zsh/site-functions"
    shown = shell("timeout", "60", "zsh", "-fc", script, folder, typed, PATH=path, TERM="vt100")
    assert f"LINE {typed.rpartition(' ')[0]} {expected} END" in shown


@needs("pre-commit")
def test_pre_commit_stops_a_stall(source, shell, path, work, commit, tmp_path):
    (tmp_path / "hooks").mkdir()
    shutil.copy(source / ".pre-commit-hooks.yaml", tmp_path / "hooks")
    commit(tmp_path / "hooks")
    commit(work)
    command = ["pre-commit", "try-repo", tmp_path / "hooks", "gpuguard-system", "--all-files"]
    assert "train.py:3:" in shell(*command, status=1, cwd=work, PATH=path)
    (work / "train.py").write_text("import torch\n")
    assert "Passed" in shell(*command, cwd=work, PATH=path)


def test_the_commands_of_the_github_example_run(source, shell, path, work, commit):
    workflow = yaml.safe_load((source / "examples/github/gpuguard.yml").read_text())
    steps = workflow["jobs"]["check"]["steps"]
    scan, gate = [step["run"] for step in steps if step.get("run", "").startswith("gpuguard")]
    (upload,) = [step["with"] for step in steps if "upload-sarif" in step.get("uses", "")]
    (work / "train.py").rename(work / "train.txt")
    commit(work)
    shell("git", "update-ref", "refs/remotes/origin/main", "HEAD", cwd=work)
    (work / "train.txt").rename(work / "train.py")
    shell("bash", "-ec", scan, cwd=work, PATH=path)
    assert '"ruleId": "readback"' in (work / upload["sarif_file"]).read_text()
    shown = shell("bash", "-ec", gate, status=1, cwd=work, PATH=path, GITHUB_BASE_REF="main")
    assert re.match(r"::(error|warning) file=train.py,line=3", shown)
