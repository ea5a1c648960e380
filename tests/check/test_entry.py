"""`--entry` reports what one program's steps reach, in any file, and nothing else."""

import pytest

MODELS = """import torch


class Base(torch.nn.Module):
    def forward(self, x):
        return self.scale(x)


class Used(Base):
    def scale(self, x):
        return x / x.max().item()


class Other(Base):
    def scale(self, x):
        return x / x.min().item()


class Lit(lightning.LightningModule):
    def training_step(self, batch):
        return self.net(batch).sum().item()


def public_operator(x: torch.Tensor):
    return x / x.sum().item()


if __name__ == "__main__":
    for step in range(1000):
        torch.cuda.synchronize()
"""
TRAIN = """import models


def fit(trainer):
    trainer.fit(models.Lit())


if __name__ == "__main__":
    model = models.Used()
    for batch in loader:
        model(batch).backward()
"""


@pytest.fixture
def lines(check, tmp_path):
    (tmp_path / "models.py").write_text(MODELS)
    (tmp_path / "train.py").write_text(TRAIN)
    return lambda *args: [(f["path"], f["line"]) for f in check(*args)]


def test_only_the_classes_that_the_program_makes_count(lines):
    assert lines() == [("models.py", line) for line in (11, 16, 21, 30)]
    assert lines("--entry", "train.py") == [("models.py", 11)]


def test_a_function_can_be_the_entry_and_a_framework_calls_what_it_makes(lines):
    assert lines("--entry", "train.py:fit") == [("models.py", 21)]


def test_a_script_block_runs_only_in_the_entry(lines):
    assert lines("--entry", "models.py") == [("models.py", 30)]


def test_an_entry_among_the_benchmarks_is_read(lines, tmp_path):
    (tmp_path / "benchmarks").mkdir()
    (tmp_path / "benchmarks/speed.py").write_text(TRAIN.replace("Used", "Other"))
    assert lines("--entry", "benchmarks/speed.py") == [("models.py", 16)]


@pytest.mark.parametrize(
    "entry, cause", [("none.py", "none.py: no such file"), ("train.py:none", "no function 'none'")]
)
def test_a_bad_entry_is_named(entry, cause, lines, gpuguard):
    done = gpuguard("check", "--entry", entry)
    assert done.returncode == 2
    assert cause in done.stderr


def test_a_class_that_a_configuration_names_may_be_any_subclass(lines, tmp_path):
    (tmp_path / "configured.py").write_text("""import importlib
from models import Base


def make(name) -> Base:
    return getattr(importlib.import_module("models"), name)()


model = make(settings.name)
for batch in loader:
    model.scale(batch.cuda(non_blocking=True)).backward()
""")
    assert lines("--entry", "configured.py") == [("models.py", 11), ("models.py", 16)]


def test_an_entry_that_reaches_no_step_is_no_success(lines, gpuguard, tmp_path):
    (tmp_path / "idle.py").write_text("import models\n")
    done = gpuguard("check", "--entry", "idle.py")
    assert done.returncode == 2
    assert "idle.py reaches no step" in done.stdout + done.stderr


def test_an_entry_cannot_write_a_baseline_that_would_lose_the_rest(lines, gpuguard, tmp_path):
    done = gpuguard("check", "--entry", "train.py", "--write-baseline", "accepted.json")
    assert done.returncode == 2
    assert "leave out --entry" in done.stderr
    assert not (tmp_path / "accepted.json").exists()


def test_what_another_program_passes_to_shared_code_does_not_count(check, tmp_path):
    (tmp_path / "engine.py").write_text("""def fit(kind, hook):
    model = kind()
    for batch in loader:
        hook(model(batch)).backward()
""")
    for name in ("first", "second"):
        (tmp_path / f"{name}.py").write_text("""import torch, engine
class Net(torch.nn.Module):
    def forward(self, x):
        torch.cuda.synchronize()
def hook(x):
    torch.cuda.synchronize()
engine.fit(Net, hook)
""")
    places = [(f["path"], f["line"]) for f in check("--entry", "first.py")]
    assert places == [("first.py", 4), ("first.py", 6)]


@pytest.mark.parametrize(
    "program",
    [
        "getattr(importlib.import_module(where), name)().fit()",
        "hydra.utils.instantiate(settings.trainer).fit()",
        "importlib.import_module(where)\nregistry.JOBS[name]()",
    ],
)
def test_a_program_that_loads_code_by_name_may_use_files_it_does_not_import(
    program, check, tmp_path
):
    (tmp_path / "registry.py").write_text("JOBS = {}\n")
    (tmp_path / "trainers.py").write_text("""import torch, registry
class Trainer:
    def fit(self):
        pass
class Eager(Trainer):
    def fit(self):
        job()
def job():
    for batch in loader:
        model(batch).backward()
        torch.cuda.synchronize()
registry.JOBS["job"] = job
""")
    (tmp_path / "run.py").write_text(f"import hydra, importlib, registry\n{program}\n")
    assert [(f["path"], f["line"]) for f in check("--entry", "run.py")] == [("trainers.py", 11)]


def test_a_comment_that_serves_another_program_is_no_fault(lines, tmp_path):
    accepted = MODELS.replace("x.min().item()", "x.min().item()  # gpu-ok: needed")
    (tmp_path / "models.py").write_text(accepted)
    assert lines("--entry", "train.py") == [("models.py", 11)]


def test_a_project_inside_the_entrys_is_left_out(lines, tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/.gpuguard.yaml").write_text("")
    (tmp_path / "inner/other.py").write_text(MODELS)
    assert lines("--entry", "train.py") == [("models.py", 11)]
    assert lines("--entry", "inner/other.py", ".") == [("inner/other.py", 30)]


def test_a_second_entry_does_not_silently_replace_the_first(lines, gpuguard):
    done = gpuguard("check", "--entry", "train.py", "--entry", "models.py")
    assert done.returncode == 2
    assert "takes one program" in done.stderr


def test_a_dotted_import_registers_its_classes(check, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/__init__.py").write_text(
        "TABLE = {}\ndef register(cls):\n    TABLE[cls.__name__] = cls\n    return cls\n"
    )
    for name in ("imported", "other"):
        (tmp_path / f"lib/{name}.py").write_text(
            "import torch\nfrom . import register\n@register\nclass Net(torch.nn.Module):\n"
            "    def forward(self, x: torch.Tensor):\n        return x / x.max().item()\n"
        )
    (tmp_path / "train.py").write_text(
        "import lib.imported\nmodel = lib.TABLE[name]()\n"
        "for batch in loader:\n    model(batch).backward()\n"
    )
    assert [f["path"] for f in check("--entry", "train.py")] == ["lib/imported.py"]
