import json

import pytest


@pytest.fixture
def port(gpuguard, tmp_path):
    """Writes the given files, ports them, and returns the JSON report with the process in it."""

    def run(files, *flags, **options):
        files = files if isinstance(files, dict) else {"a.cu": files}
        for name, text in files.items():
            path = tmp_path / "in" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        done = gpuguard("port", "in", "--format", "json", *flags, **options)
        report = json.loads(done.stdout) if done.stdout else {"summary": {"files": []}}
        entries = {entry["path"].removeprefix("in/"): entry for entry in report["summary"]["files"]}
        return {**report, "status": done.returncode, "stderr": done.stderr, "files": entries}

    return run
