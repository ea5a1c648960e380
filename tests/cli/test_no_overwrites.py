"""Every output of every command, against every input and every other output.

A new command, or a new option that takes a FILE or DIR, needs its place in COMMANDS.
"""

import itertools
import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parents[1] / "chips/samples"
LOOP = """import ctypes, sys
cuda = ctypes.CDLL('libcuda.so.1')
address = ctypes.c_uint64()
cuda.cuMemAlloc_v2(ctypes.byref(address), 8)
for _ in range(20):
    cuda.cuMemsetD8Async(address, 0, 8, None)
    cuda.cuCtxSynchronize()
"""
TEXTS = {
    ".gpuguard.yaml": "baseline: configured.json\n",
    "train.py": LOOP,
    "script": "#!/usr/bin/python3\n" + LOOP,
    "helper.py": "import torch\n",
    "book.ipynb": '{"cells": []}',
    "settings.toml": "rate = 1\n",
    "weights.bin": "123",
    "cuda/add.cu": '#include "add.inl"\n__global__ void add(int *a) { a[threadIdx.x]++; }\n'
    "int main() { return 0; }\n",
    "cuda/add.inl": "// Nothing yet.\n",
    "cuda/Makefile": "add: add.cu\n\tnvcc add.cu\n",
    "expected.txt": "\n1\n",
    "commands.json": "[]",
    "configured.json": '{"schema": 1, "tool": "check", "baseline": true, "findings": []}',
}


@dataclass
class Command:
    line: str  # a command line that works
    inputs: str  # the files that it reads
    outputs: str  # its options that write a file or a folder
    needs: dict = field(default_factory=dict)  # outputs that must be given, with their defaults


REPORTS = "--output --write-baseline"
VIEWS = f"{REPORTS} --html --trace"
DATA = "--data loans.csv --test test.csv --backend cpu"
COMMANDS = {
    "check": Command(
        "check train.py script book.ipynb --baseline check.json --profile run.json",
        "train.py script book.ipynb helper.py .gpuguard.yaml check.json run.json",
        REPORTS,
    ),
    "check --entry": Command("check --entry train.py", "train.py helper.py", "--output"),
    "check --fix": Command("check --fix --dry-run", "train.py script configured.json", "--output"),
    "run": Command(
        "run --baseline run.json {} -- /usr/bin/python3 train.py settings.toml --from=weights.bin",
        "train.py helper.py settings.toml weights.bin .gpuguard.yaml run.json",
        f"{VIEWS} --keep-log",
    ),
    "run --from-log": Command("run --from-log logs", "logs/*.gglog train.py", VIEWS),
    "report": Command(
        "report logs --baseline run.json", "logs/*.gglog logs/*.ggprofile train.py run.json", VIEWS
    ),
    "diff": Command("diff run.json later.json", "run.json later.json", "--output"),
    "port": Command(
        "port cuda --verify --hipcc true --expect expected.txt --compile-commands commands.json "
        "--baseline port.json",
        "cuda/add.cu cuda/add.inl cuda/Makefile expected.txt commands.json port.json "
        ".gpuguard.yaml",
        f"{REPORTS} --html --patch --out",
        {"--out": "hip"},
    ),
    "port --scan": Command("port --scan cuda", "cuda/add.cu cuda/add.inl", REPORTS),
    "chips evolve": Command(
        f"chips evolve {DATA} --validate validate.csv --generations 1 --overwrite",
        "loans.csv test.csv validate.csv",
        "--output --state --log",
        {"--output": "new.chip"},
    ),
    "chips eval": Command(
        f"chips eval loans.chip {DATA}", "loans.chip loans.csv test.csv", "--output"
    ),
    "chips predict": Command(
        "chips predict loans.chip --data loans.csv", "loans.chip loans.csv", "--output"
    ),
    "chips vote": Command("chips vote loans.chip loans.chip", "loans.chip", "--output"),
    "chips export": Command("chips export loans.chip --format c", "loans.chip", "--output"),
    "explain": Command(
        "explain readback --baseline check.json --profile run.json --entry script", "", ""
    ),
    "lsp": Command("lsp --baseline check.json", "check.json", ""),
}


def pairs(second):
    return [
        (name, option, other)
        for name, command in COMMANDS.items()
        for option in command.outputs.split()
        for other in second(command, option)
    ]


@pytest.fixture(scope="module")
def run_in(build, tmp_path_factory):
    cache = str(tmp_path_factory.mktemp("cache"))
    variables = {"XDG_CACHE_HOME": cache, "LD_LIBRARY_PATH": str(build / "tests/run/driver")}

    def run(folder, line, outputs=()):
        options = " ".join(f"{option} {path}" for option, path in dict(outputs).items())
        words = (line.format(options) if "{}" in line else f"{line} {options}").split()
        return subprocess.run(
            [build / "gpuguard", *words],
            cwd=folder,
            env={**os.environ, **variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )

    return run


@pytest.fixture(scope="module")
def original(run_in, tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    (folder / "cuda").mkdir()
    for name, text in TEXTS.items():
        (folder / name).write_text(text)
    shutil.copy(SAMPLES / "loans.chip", folder)
    for name in ("loans.csv", "test.csv", "validate.csv"):
        shutil.copy(SAMPLES / "loans.csv", folder / name)
    run_in(folder, "check --write-baseline check.json")
    run_in(folder, "port --scan cuda --write-baseline port.json")
    run_in(folder, "run --format json -o run.json --keep-log logs -- /usr/bin/python3 train.py")
    shutil.copy(folder / "run.json", folder / "later.json")
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "work", symlinks=True)


@pytest.fixture
def refuses(run_in, folder):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}

    def check(name, outputs):
        command, before = COMMANDS[name], contents()
        done = run_in(folder, command.line, {**command.needs, **outputs})
        assert (done.returncode, done.stdout) == (2, ""), done.stderr
        assert any(Path(path).name in done.stderr for path in outputs.values()), done.stderr
        assert contents() == before

    return check


def inputs_at_risk(command, option):
    """All but the baseline that --write-baseline is there to renew."""
    renewed = re.findall(r"--baseline (\S+)", command.line) if option == "--write-baseline" else []
    return [name for name in command.inputs.split() if name not in renewed]


@pytest.mark.parametrize(("name", "option", "victim"), pairs(inputs_at_risk))
def test_an_output_is_never_an_input(folder, refuses, name, option, victim):
    victim = next(folder.glob(victim)).relative_to(folder)
    (folder / "link").symlink_to(victim)
    for spelling in (victim, f"../work/{victim}", "link"):
        refuses(name, {option: spelling})


@pytest.mark.parametrize(
    ("name", "option", "other"), pairs(lambda c, first: [o for o in c.outputs.split() if o > first])
)
def test_two_outputs_are_never_one_file(refuses, name, option, other):
    refuses(name, {option: "same", other: "./same"})


@pytest.mark.parametrize(("name", "option", "_"), pairs(lambda *_: [None]))
def test_a_read_only_file_is_left_alone(folder, refuses, name, option, _):
    (folder / "kept").touch(0o444)
    refuses(name, {option: "kept"})


@pytest.mark.parametrize("name", [name for name in COMMANDS if COMMANDS[name].outputs])
def test_other_outputs_are_written_through_links_and_keep_their_mode(run_in, folder, name):
    outputs = {option: option.strip("-") + ".new" for option in COMMANDS[name].outputs.split()}
    files = [path for option, path in outputs.items() if option not in ("--out", "--keep-log")]
    for path in files:
        (folder / f"{path}.real").touch(0o600)
        (folder / path).symlink_to(f"{path}.real")
    done = run_in(folder, COMMANDS[name].line, outputs)
    assert done.returncode in (0, 1), done.stderr
    for path in map(folder.joinpath, files):
        assert path.is_symlink() and path.stat().st_mode & 0o777 == 0o600, path
        assert path.stat().st_size or name == "check --fix", path


def test_the_table_has_every_command_and_option(run_in, tmp_path):
    def commands_below(words):
        text = run_in(tmp_path, f"{words} --help").stdout
        listed = re.findall(r"(?m)^  ([a-z]+)  ", text) if "\nCommands:" in text else []
        below = (commands_below(f"{words} {name}".strip()) for name in listed)
        return list(itertools.chain(*below)) or [(words, text)]

    for words, text in commands_below(""):
        rows = [row for row in COMMANDS.values() if row.line.startswith(words + " ")]
        known = {word for row in rows for word in f"{row.line} {row.outputs}".split()}
        assert rows, words
        assert set(re.findall(r"(--[a-z-]+)=(?:FILE|DIR)\b(?!:)", text)) <= known, words
