"""A scratch project, and the command's JSON report on it."""

import json
import subprocess

import pytest

LOOP = """import torch

for step in range(1000):
    loss = torch.rand(8, device="cuda").mean()
"""


class Project:
    def __init__(self, root, gpuguard):
        self.root = root
        self.gpuguard = gpuguard

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    @staticmethod
    def loop(*statements):
        """A training loop whose statements start on line 5, with `loss` on the device."""
        return LOOP + "".join(f"    {statement}\n" for statement in statements)

    def stall(self, *names):
        """Writes files that each have one readback, on line 5."""
        for name in names:
            self.write(name, self.loop("total = loss.item()"))

    def configure(self, text):
        self.write(".gpuguard.yaml", text)

    def git(self, *args):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        return subprocess.check_output(["git", *identity, *args], cwd=self.root, text=True)

    def commit(self):
        self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("commit", "-qm", "Commit")

    def report(self, *args, **options):
        done = self.gpuguard("check", "--format", "json", *args, **options)
        assert done.returncode in (0, 1), done.stderr
        return json.loads(done.stdout)

    def findings(self, *args, **options):
        return self.report(*args, **options)["findings"]

    def places(self, *args, **options):
        return [(found["path"], found["line"]) for found in self.findings(*args, **options)]

    def paths(self, *args, **options):
        return [found["path"] for found in self.findings(*args, **options)]

    def rules(self, *args, **options):
        return [(found["rule"], found["line"]) for found in self.findings(*args, **options)]

    def refusal(self, *args, **options):
        done = self.gpuguard("check", *args, **options)
        assert (done.returncode, done.stdout) == (2, "")
        return done.stderr


@pytest.fixture
def project(tmp_path, gpuguard):
    return Project(tmp_path, gpuguard)


@pytest.fixture(autouse=True)
def sanitizers_exit_apart(monkeypatch):
    """Their own status is 1, which would pass for findings."""
    for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS"):
        monkeypatch.setenv(name, "exitcode=99", prepend=":")
