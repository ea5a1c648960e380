"""Findings depend on no order, no name of a file or a function, and no chain's length.

GG_SHUFFLE names a folder of Python code to try in place of the fixtures and the examples.
"""

import ast
import os
import random
import string
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TABLES = "".join(path.read_text() for path in (ROOT / "data/check").rglob("*.txt"))
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def sources():
    if "GG_SHUFFLE" in os.environ:
        folders = [Path(os.environ["GG_SHUFFLE"])]
    else:
        folders = [ROOT / "tests/check/fixtures", ROOT / "examples"]
    return {
        path.relative_to(f): path.read_text() for f in folders for path in sorted(f.rglob("*.py"))
    }


def says_nothing(name):
    """A name that the tables know is allowed to break a tie."""
    return name.islower() and not any(word in TABLES for word in name.split("_") if word)


def new_names(trees, chance):
    """For functions and files. A leading underscore, which makes a function private, stays."""
    defined = {
        n.name for tree in trees.values() for n in ast.walk(tree) if isinstance(n, DEFINITIONS)
    }
    names = sorted(filter(says_nothing, defined | {path.stem for path in trees}))
    return {
        name: "_" * name.startswith("_") + "".join(chance.choices(string.ascii_lowercase, k=12))
        for name in names
        if not name.startswith("__")
    }


def rename(node, names):
    if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
        for text in ast.walk(node.value):
            if isinstance(text, ast.Constant):
                text.value = names.get(text.value, text.value)
    for field in ("id", "attr", "name", "asname", "arg", "module"):
        if isinstance(old := getattr(node, field, None), str):
            setattr(node, field, ".".join(names.get(part, part) for part in old.split(".")))


def reorder(node, chance):
    if isinstance(node, (ast.Module, ast.ClassDef)):
        places = [i for i, child in enumerate(node.body) if isinstance(child, DEFINITIONS)]
        moved = chance.sample([node.body[i] for i in places], len(places))
        for place, child in zip(places, moved, strict=True):
            node.body[place] = child
    is_two_way = isinstance(node, ast.If) and node.orelse and not hasattr(node, "is_chained")
    if is_two_way and not any(isinstance(s[0], ast.If) for s in (node.body, node.orelse)):
        if chance.random() < 0.5:
            node.test, node.body, node.orelse = (
                ast.UnaryOp(ast.Not(), node.test),
                node.orelse,
                node.body,
            )
    elif isinstance(node, ast.If) and node.orelse:
        node.orelse[0].is_chained = True


def findings(check, folder, chance):
    """Each as its rule, its severity and where its statement was at first."""
    trees = {path: ast.parse(text) for path, text in sources().items()}
    names = new_names(trees, chance) if chance else {}
    origins = {}
    for path, tree in trees.items():
        for node in list(ast.walk(tree)) if chance else []:
            rename(node, names)
            reorder(node, chance)
        written, text = path.with_stem(names.get(path.stem, path.stem)), ast.unparse(tree)
        (folder / written).parent.mkdir(parents=True, exist_ok=True)
        (folder / written).write_text(text)
        old, new = (
            [n for n in ast.walk(t) if isinstance(n, ast.stmt)] for t in (tree, ast.parse(text))
        )
        for before, after in zip(old, new, strict=True):
            origins[str(written), after.lineno] = (str(path), before.lineno)
    found = check(cwd=folder)
    return sorted(
        (origins.get((f["path"], f["line"]), ("", 0)), f["rule"], f["severity"]) for f in found
    )


def test_shuffling_and_renaming_change_nothing(check, tmp_path):
    expected = findings(check, tmp_path / "plain", None)
    assert len(expected) > 100
    for seed in range(int(os.environ.get("GG_SHUFFLE_ROUNDS", "5"))):
        assert findings(check, tmp_path / str(seed), random.Random(seed)) == expected


@pytest.mark.parametrize("length", [1, 40])
def test_a_value_goes_down_and_up_any_number_of_calls(length, check, tmp_path):
    for i in range(length):
        (tmp_path / f"link{i}.py").write_text(
            f"import link{i + 1}\n\ndef down(a):\n    link{i + 1}.down(a)\n\n"
            f"def up():\n    return link{i + 1}.up()\n"
        )
    (tmp_path / f"link{length}.py").write_text(
        "import torch\n\ndef down(a):\n    print(float(a))\n\n"
        "def up():\n    return torch.ones((), device='cuda')\n"
    )
    (tmp_path / "main.py").write_text(
        "import link0\n\nfor _ in range(1000):\n    link0.down(link0.up())\n"
    )
    assert [(f["path"], f["severity"]) for f in check()] == [(f"link{length}.py", "error")]


def test_no_name_makes_an_error(check, tmp_path):
    (tmp_path / "named.py").write_text(
        "import torch\n\nclass Net:\n    def forward(self):\n        torch.cuda.synchronize()\n\n"
        "for step in steps:\n    torch.cuda.synchronize()\n\n"
        "for _ in range(1000):\n    x = torch.ones(8, device='cuda')\n"
        "    mask = torch.ones(8, device='cuda')\n    x[mask]\n"
    )
    assert [f["severity"] for f in check()] == ["warning"] * 3
