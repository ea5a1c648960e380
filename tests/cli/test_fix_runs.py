"""A program does the same before and after `check --fix`, on PyTorch's CPU build.

The meta device stands in for a GPU where it matters that a move makes a new tensor."""

import csv
import itertools
import random
import sys
import warnings
from pathlib import Path

import pytest

torch = pytest.importorskip("torch", reason="needs the frameworks of `make setup-test`")

HEAD = """import math
import torch

EPSILON = 1e-3
SIZES = [1, 2]


def forward(x: torch.Tensor, d: torch.device, n: int, see):
    host = torch.ones(4)
    for step in range(1000):
        y = x * 2
"""
DTYPES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64".split()
NUMBERS = """0 1 -1 True 127 128 -129 0.1 -0.0 2.7 -2.7 65504.0 65520.0 -1e9 1e39 2**31 2**53+1
2**63 10**9*2**-1 1/3 math.pi -math.inf float("nan") EPSILON n len(host)""".split()


@pytest.fixture(autouse=True)
def strict_full(monkeypatch):
    """The CPU lets a single element overflow, but neither two nor a GPU do."""
    full = torch.full

    def checked(size, value, **options):
        if str(options.get("device")) not in ("None", "meta"):
            full((2,), value, **options)
        return full(size, value, **options)

    monkeypatch.setattr(torch, "full", checked)
    yield
    torch.set_default_dtype(torch.float32)


def outcomes(text, device, default, dtype):
    torch.set_default_dtype(default)
    names, seen = {}, []
    exec(text.replace("range(1000)", "range(1)"), names)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        x = torch.ones(4, dtype=dtype, device=device)
        names["forward"](x, torch.device(device), 7, seen.append)
    return seen


def compare(project, expressions):
    """Returns how many of the expressions were rewritten."""
    lines = [
        f"        try: out = {expression}\n"
        "        except FAULTS as fault: out = fault\n        see(out)\n"
        for expression in expressions
    ]
    before = (
        HEAD + "".join(lines) + "\nFAULTS = RuntimeError, TypeError, ValueError, OverflowError\n"
    )
    path = project.write("a.py", before)
    count = project.report("--fix")["summary"]["fixed"]
    after = path.read_text()
    settings = itertools.product(
        ("cpu", "meta"), (torch.float32, torch.float16), (torch.float16, torch.uint8, torch.int64)
    )
    for setting in settings:
        pairs = zip(outcomes(before, *setting), outcomes(after, *setting), strict=True)
        for expression, (old, new) in zip(expressions, pairs, strict=True):
            if setting[0] == "meta" and isinstance(new, Exception):
                continue  # it holds no values, so it refused none before
            assert shown(old) == shown(new), (expression, setting)
    return count


def shown(made):
    if isinstance(made, Exception):
        return type(made)
    values = None if made.is_meta else repr(made.tolist())
    # On the host a move does nothing, so there a view of a nameless tensor stayed a view.
    is_view = made.is_meta and made._is_view()
    return (
        made.dtype,
        made.device,
        made.shape,
        made.stride(),
        made.requires_grad,
        made.is_leaf,
        is_view,
        values,
    )


def test_the_listed_rewrites(project):
    with (Path(__file__).parent / "rewrites.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))
    expressions = [row["before"] for row in rows if row["after"] and "cuda" not in row["before"]]
    assert compare(project, expressions) >= len(expressions)


def test_every_number_in_every_dtype(project):
    dtypes = ["", ", dtype=x.dtype", *(f", dtype=torch.{name}" for name in DTYPES)]
    expressions = [f"torch.tensor({n}{dtype}, device=d)" for n in NUMBERS for dtype in dtypes]
    expressions += [f"x.new_tensor({n})" for n in NUMBERS]
    assert compare(project, expressions) > len(expressions) * 0.9


def test_random_chains(project):
    pick = random.Random(5).choice
    made = """zeros(n) ones(2,n) eye(n) arange(n) arange(1,n,2) arange(0.5,n) ones_like(host)
    ones_like(host.expand(3,4).t()) full((1,),NUMBER) full((n,),NUMBER,dtype=torch.float32)
    tensor(NUMBER) tensor([NUMBER]) tensor([NUMBER,2]) as_tensor([n,1])
    zeros(n,requires_grad=True)""".split()
    steps = """.long() .float() .half() .bool() .unsqueeze(0) .view(-1) .reshape(1,-1) .repeat(2,1)
    .expand(2,-1)""".split()
    moves = """.to(d) .to(x.device) .to(device=d) .to(x) .to(d,x.dtype) .to(x.dtype)
    .to(d,non_blocking=False)""".split()
    expressions = [
        "torch."
        + pick(made).replace("NUMBER", pick(NUMBERS))
        + "".join(pick(steps) for _ in range(pick((0, 0, 1, 2))))
        + pick(moves)
        for _ in range(300)
    ]
    assert compare(project, expressions) > 50


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_what_could_be_scripted_still_can(project, monkeypatch):
    monkeypatch.undo()  # for the real `full`
    text = """import torch


def forward(x: torch.Tensor, d: torch.device, n: int):
    for step in range(1000):
        x = x + torch.tensor([1.0, 2.0], device=d) + torch.tensor([n, 2], device=x.device)
        x = x + torch.tensor(0.5, device=d) + torch.zeros(2).unsqueeze(0).to(d)
    return x
"""
    project.write("before.py", text)
    project.write("after.py", text)
    assert project.report("--fix", "after.py")["summary"]["fixed"] == 4
    monkeypatch.syspath_prepend(project.root)
    arguments = torch.ones(2), torch.device("cpu"), 3
    before, after = (torch.jit.script(__import__(name).forward) for name in ("before", "after"))
    assert shown(before(*arguments)) == shown(after(*arguments))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_constants_are_the_same_in_torchscript(project, monkeypatch):
    monkeypatch.undo()  # for the real `full`
    options = ["", ", requires_grad=True", ", dtype=None", ", dtype=x.dtype"]
    options += [f", dtype=torch.{name}" for name in ("bool", "int64", "float16", "float64")]
    made = [
        f"torch.tensor({number}, device=d{option})"
        for number in ("True", "3", "0.5", "0.1", "0.999999999")
        for option in options
        if "." in number or "grad" not in option
    ]
    text = "import torch\ndef forward(x: torch.Tensor, d: torch.device):\n    return [\n"
    text += "".join(f"        {one},\n" for one in made) + "    ]\n"
    project.write("scripted.py", text)
    project.write("scripted_after.py", text)
    assert project.report("--fix", "scripted_after.py")["summary"]["fixed"] > 30
    monkeypatch.syspath_prepend(project.root)
    before, after = (
        torch.jit.script(__import__(name).forward)(torch.ones(1).double(), torch.device("cpu"))
        for name in ("scripted", "scripted_after")
    )
    assert list(map(shown, before)) == list(map(shown, after))


@pytest.mark.parametrize("line", ["import torch.fx", "from torch import fx"])
def test_what_fx_could_trace_it_still_can(project, line):
    text = f"""import torch
{line}

def forward(x: torch.Tensor):
    return torch.tensor([x.size(0), 2], device=x.device) + torch.ones(2).to(x.device)
"""
    path = project.write("a.py", text)
    assert project.report("--fix")["summary"]["fixed"] == 1
    names = {}
    exec(path.read_text(), names)
    assert torch.fx.symbolic_trace(names["forward"])(torch.ones(3)).tolist() == [4, 3]


LOOP = """
def run(x: torch.Tensor, {parameters}):
    for step in range(100):
        y = x * 2
        {body}
    return out
"""
# Each has `device`, or the like, for something else. `result` is what must stay the same.
TRAPS = {
    "a parameter that is a tensor": (
        "device",
        "out = torch.zeros(4).to(device)",
        "result = run(X, X)",
    ),
    "a parameter that is a dtype": (
        "dev",
        "out = torch.zeros(4).to(dev)",
        "result = run(X, X.dtype)",
    ),
    "a field that is a tensor": (
        "cfg",
        "out = torch.zeros(4).to(cfg.device)",
        "class Config: pass\nc = Config()\nc.device = X\nresult = run(X, c)",
    ),
    "a name assigned twice": (
        "_",
        "d = x.device\nif step: d = x\nout = torch.zeros(4).to(d)",
        "result = run(X, 0)",
    ),
    "a name assigned later in the loop": (
        "d: torch.device",
        "out = torch.zeros(4).to(d)\nd = x",
        "result = run(X, X.device)",
    ),
    "a name assigned by an inner function": (
        "d: torch.device",
        "def swap():\n    nonlocal d\n    d = x\nswap()\nout = torch.zeros(4).to(d)",
        "result = run(X, X.device)",
    ),
    "a name assigned in a handler": (
        "d: torch.device",
        "try: 1 / 0\nexcept ZeroDivisionError: d = x\nout = torch.zeros(4).to(d)",
        "result = run(X, X.device)",
    ),
    "a global of another module": (
        "_",
        "out = torch.zeros(4).to(DEVICE)",
        "DEVICE = torch.device(NAME)\nimport patch\nresult = run(X, 0)",
    ),
    "a loop that does not run": (
        "d",
        "for _ in (): d = x.device\nout = torch.zeros(4).to(d)",
        "result = run(X, X)",
    ),
    "a turn that ends early": (
        "d: torch.device",
        "for _ in (1,):\n    d = x\n    if step: break\n    d = x.device\n"
        "out = torch.zeros(4).to(d)",
        "result = run(X, X.device)",
    ),
    "a name that a pattern captures": (
        "d: torch.device",
        "match x:\n    case d: pass\nout = torch.zeros(4).to(d)",
        "result = run(X, X.device)",
    ),
    "the same, where the pattern looks like a subscript": (
        "d: torch.device",
        "match [x]:\n    case [d]: out = torch.zeros(4).to(d)",
        "result = run(X, X.device)",
    ),
    "one of two things": (
        "e: torch.device",
        'd = "" or x\nout = torch.zeros(4).to(d)',
        "result = run(X, X.device)",
    ),
    "a union": (
        "d: torch.device | torch.Tensor",
        "out = torch.zeros(4).to(d)",
        "result = run(X, X)",
    ),
    "a list that is changed": (
        "_",
        "ds = [x.device]\nalias = ds\nalias[0] = x\nout = torch.zeros(4).to(ds[0])",
        "result = run(X, X.device)",
    ),
    "a device that may be None": (
        "d: torch.device = None",
        'with torch.device("meta"): out = torch.tensor([1, 2], device=d)',
        "result = run(X)",
    ),
    "a function that is called later": (
        "d: torch.device",
        "make = lambda: torch.zeros(4).to(d)\nd = x\nout = make()\nd = x.device",
        "result = run(X, X.device)",
    ),
    "a constant of another module": (
        "_",
        "out = torch.tensor(SCALE, device=x.device)",
        "SCALE = 1.0\nimport patch\nresult = run(X, 0)",
    ),
    "a default dtype of another module": (
        "_",
        "out = torch.tensor([-1e9], device=x.device)",
        "import patch\nresult = run(X, 0)",
    ),
    "a dtype that is only named so": (
        "types",
        "out = torch.tensor(-1e9, dtype=types.float32, device=x.device)",
        "class Types: float32 = torch.half\nresult = run(X, Types)",
    ),
    "a builtin of one's own": (
        "float",
        'out = torch.tensor(float("inf"), device=x.device)',
        "result = run(X, lambda text: [1, 2])",
    ),
    "an object that is no tensor": (
        "maker",
        "out = maker.new_tensor(1.0)",
        "class Maker:\n    def new_tensor(self, value): return X * value\nresult = run(X, Maker())",
    ),
    "a text that shows its own code": (
        "_",
        'out = torch.ones(len(f"{torch.zeros(4).to(x.device)=}"))',
        "result = run(X, 0)",
    ),
}
PATCH = """import sys
import torch

torch.set_default_dtype(torch.half)
sys.modules["program"].SCALE = [1.0, 2.0]
sys.modules["program"].DEVICE = torch.ones(1, dtype=torch.int64)
"""


@pytest.mark.parametrize("name", TRAPS)
def test_names_prove_nothing(project, monkeypatch, name):
    parameters, body, rest = TRAPS[name]
    body = body.replace("\n", "\n        ")
    start = 'import os\nimport torch\n\nNAME = os.environ.get("NO_SUCH_VARIABLE", "cp" + "u")\n'
    start += "X = torch.ones(2, dtype=torch.float64, device=NAME)\n"
    path = project.write(
        "program.py", start + LOOP.format(parameters=parameters, body=body) + rest + "\n"
    )
    project.write("patch.py", PATCH)
    monkeypatch.syspath_prepend(project.root)

    def run():
        torch.set_default_dtype(torch.float32)
        module = type(sys)("program")
        monkeypatch.setitem(sys.modules, "program", module)
        sys.modules.pop("patch", None)
        exec(path.read_text(), vars(module))
        return shown(module.result)

    before = run()
    project.report("--fix", "--hot", "program.py")
    assert run() == before, path.read_text()
