"""Predicted savings beside measured ones, and the cost of watching. Needs a GPU.

    python bench/savings/savings.py GPUGUARD LOOPS OUT [NAME...]

LOOPS is loops.cu, built. Each program starts twice, bare and under `gpuguard run`, prints "ready",
and then answers each line of input ("stalled" or "fixed") with its time per step in microseconds.
All start together, and are timed one at a time. Reports and logs are left in OUT.
"""

import json
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

NATIVE = """cheap_wait solver_residual scratch_per_step pageable_batches weights_sent_again
state_via_host""".split()
PYTHON = """three_stalls small_mlp prefetch_stream timm_resnet50_training timm_vit_validation
transformers_bert_training transformers_gpt2_scoring""".split()
ROUNDS = 5


class Program:
    def __init__(self, command: list[str]) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)

    def answer(self) -> str:
        assert self.process.stdout
        return self.process.stdout.readline().strip()

    def step_us(self, variant: str) -> float:
        print(variant, file=self.process.stdin, flush=True)
        return float(self.answer())


def measure(bare: Program, watched: Program) -> dict[str, float]:
    rounds = [(bare.step_us("stalled"), bare.step_us("fixed")) for _ in range(ROUNDS)]
    stalled, fixed = (statistics.median(times) for times in zip(*rounds, strict=True))
    observed = statistics.median(watched.step_us("stalled") for _ in range(ROUNDS))
    return {"stalled": stalled, "fixed": fixed, "watched": observed}


def row(name: str, times: dict[str, float], summary: dict) -> tuple[str, bool]:
    measured = times["stalled"] - times["fixed"]
    predicted = summary["saving_us"] / max(summary["steps"], 1)
    within = abs(predicted - measured) <= max(0.25 * measured, 0.03 * times["stalled"])
    cells = [f"{us:.0f}" for us in (times["stalled"], measured, predicted)]
    cells += ["yes" if within else "**no**", f"{times['watched'] / times['stalled']:.2f} ×"]
    return f"| `{name}` | {' | '.join(cells)} |", within


def main() -> None:
    gpuguard, loops, out, *names = sys.argv[1:]
    programs = {}
    for name in names or NATIVE + PYTHON:
        script = [sys.executable, str(Path(__file__).with_name("loops.py"))]
        command = [*([loops] if name in NATIVE else script), name]
        options = ["--format", "json", "-o", f"{out}/{name}.json", "--keep-log", f"{out}/{name}"]
        programs[name] = Program(command), Program([gpuguard, "run", *options, "--", *command])
    ready = [name for name, pair in programs.items() if all(p.answer() == "ready" for p in pair)]
    results = {}
    for name in ready:
        results[name] = measure(*programs[name])
        Path(out, f"{name}.times.json").write_text(json.dumps(results[name]))
    with ThreadPoolExecutor(len(programs) * 2) as pool:
        for pair in programs.values():
            for program in pair:
                pool.submit(program.process.communicate)
    print("| program | step, µs | measured saving | predicted | within target | watched |")
    print("|---|--:|--:|--:|---|--:|")
    hits = 0
    for name, times in results.items():
        text, within = row(
            name, times, json.loads(Path(out, f"{name}.json").read_text())["summary"]
        )
        print(text, flush=True)
        hits += within
    print(f"\n{hits} of {len(programs)} within target; {len(programs) - len(ready)} did not start")


if __name__ == "__main__":
    main()
