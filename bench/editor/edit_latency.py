#!/usr/bin/env python3
"""Times `gpuguard lsp` from sending an edit to receiving its findings, beside `gpuguard check`.

Usage: edit_latency.py GPUGUARD FILE    (a Python file of about 2,000 lines, inside its project)
"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import IO, Any

EDITS = 40


def send(stream: IO[bytes], method: str, parameters: object, **more: int) -> None:
    body = json.dumps({"jsonrpc": "2.0", "method": method, "params": parameters, **more}).encode()
    stream.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
    stream.flush()


def receive(stream: IO[bytes]) -> Any:
    size = int(stream.readline().split()[1])
    stream.readline()
    return json.loads(stream.read(size))


def edited(text: str, number: int) -> str:
    """The text with a new stall, which differs each time so that no cache knows it."""
    return (
        f"{text}\nimport torch\nfor _ in range(99):\n    torch.rand({number}).cuda().sum().item()\n"
    )


def time_server(gpuguard: str, path: Path) -> list[float]:
    """Until the first answer. Edits follow each other at once, as when typing."""
    text, seconds = path.read_text(), []
    with subprocess.Popen([gpuguard, "lsp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as lsp:
        assert lsp.stdin and lsp.stdout
        send(lsp.stdin, "initialize", {}, id=1)
        receive(lsp.stdout)
        document = {"uri": path.as_uri(), "version": 0}
        send(lsp.stdin, "textDocument/didOpen", {"textDocument": {**document, "text": text}})
        before = len(receive(lsp.stdout)["params"]["diagnostics"])
        for number in range(1, EDITS + 1):
            change = {"textDocument": document, "contentChanges": [{"text": edited(text, number)}]}
            start = time.perf_counter()
            send(lsp.stdin, "textDocument/didChange", change)
            found = receive(lsp.stdout)["params"]["diagnostics"]
            seconds.append(time.perf_counter() - start)
            assert len(found) > before, "the new stall was not reported"
    return seconds


def time_command(gpuguard: str, path: Path) -> list[float]:
    """What an editor without the server would do: save, then run the command."""
    text, seconds = path.read_text(), []
    try:
        for number in range(1, EDITS + 1):
            path.write_text(edited(text, number))
            start = time.perf_counter()
            subprocess.run(
                [gpuguard, "check", "--fail-on=never", path], check=True, capture_output=True
            )
            seconds.append(time.perf_counter() - start)
    finally:
        path.write_text(text)
    return seconds


def main() -> None:
    gpuguard, path = sys.argv[1], Path(sys.argv[2]).resolve()
    print(f"{path.name}: {len(path.read_text().splitlines())} lines, {EDITS} edits")
    for name, measure in (("lsp", time_server), ("save and check", time_command)):
        times = [1000 * seconds for seconds in measure(gpuguard, path)]
        print(f"{name}: median {statistics.median(times):.1f} ms, slowest {max(times):.1f} ms")


if __name__ == "__main__":
    main()
