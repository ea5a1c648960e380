"""Sets the ledger of each kind of server beside the server's own clock. Needs a GPU.

    python bench/jobs/servers.py GPUGUARD OUT

The servers run side by side. Their logs, reports and own figures go in OUT.
"""

import json
import subprocess
import sys
from pathlib import Path

SERVER = Path(__file__).resolve().with_name("server.py")
CASES = [
    ("threads", 1),
    ("werkzeug", 1),
    ("aiohttp", 1),
    ("queue", 1),
    ("threads", 3),
    ("queue", 3),
]
SECONDS = 6


def start(tool: str, name: Path, kind: str, clients: int) -> subprocess.Popen[bytes]:
    options = ["--hang", "3", "--keep-log", str(name), "--format", "json", "-o", f"{name}.json"]
    command = [sys.executable, str(SERVER), kind, str(clients), str(SECONDS)]
    with open(f"{name}.txt", "w") as out:
        return subprocess.Popen([tool, "run", *options, "--", *command], stdout=out, stderr=out)


def busy_and_between(spans: list[list[float]], warm_up: int) -> tuple[float, float]:
    """Seconds with a request and without one, after the first `warm_up` requests."""
    busy, at = 0.0, max(end for _, end in spans[:warm_up])
    start = at
    for begin, end in spans[warm_up:]:
        busy += max(end - max(begin, at), 0)
        at = max(at, end)
    return busy, at - start - busy


def row(name: Path) -> str:
    own = json.loads(Path(f"{name}.txt").read_text().partition("result ")[2].splitlines()[0])
    report = json.loads(Path(f"{name}.json").read_text())
    summary, findings = report["summary"], report["findings"]
    phases = {phase["name"]: phase["us"] / 1e6 for phase in summary["phases"]}
    warm_up = summary["warm_up_steps"]
    steps, requests = summary["steps"] - warm_up, len(own["spans"]) - warm_up
    busy, _ = busy_and_between(own["spans"], warm_up)
    _, between = busy_and_between(own["spans"], 1)
    lookup_us = sum(f["idle_us"] for f in findings if "# expect" in f.get("source", ""))
    cells = [
        name.name,
        f"{summary['steps']} of {len(own['spans'])}",
        f"{phases.get('steps', 0) / steps * 1e3:.1f} / {busy / requests * 1e3:.1f}",
        f"{phases.get('between requests', 0):.2f} / {between:.2f}",
        f"{lookup_us / 1e3:.1f} / {sum(own['lookups'][warm_up:]) / requests * 1e3:.1f}",
        f"{summary['unexplained_idle_us'] / summary['gpu_idle_us']:.0%}",
        str(sum(f["rule"] == "hang" for f in findings)),
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    tool, out = sys.argv[1], Path(sys.argv[2])
    out.mkdir(exist_ok=True)
    names = [out / f"{kind}-{clients}" for kind, clients in CASES]
    for process in [start(tool, name, *case) for name, case in zip(names, CASES, strict=True)]:
        process.wait()
    print("| server-clients | steps | step, ms | between, s | lookup, ms | unexplained | hangs |")
    for name in names:
        print(row(name))


if __name__ == "__main__":
    main()
