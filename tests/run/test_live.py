"""`--live` on an emulated terminal, and `--metrics` under Prometheus."""

import contextlib
import fcntl
import json
import os
import pty
import re
import select
import shutil
import signal
import socket
import struct
import subprocess
import sys
import termios
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from made_up import MODEL, OPTIMIZER

HERE = Path(__file__).parent
# Where its sleep must be the largest cause, it is far longer than a wait for a core.
PROGRAM = """
import ctypes, os, sys, time
cuda, device = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
cuda.cuMemAlloc_v2(ctypes.byref(device), 1 << 24)
step = 0
while not os.path.exists("seen"):
    time.sleep(0.004 if sys.stdout.isatty() else 0.04)
    cuda.cuMemsetD8Async(device, 0, ctypes.c_size_t(8), None)
    step += 1
    if sys.stdout.isatty():
        end = "" if step % 10 else f" line {step // 10}\\n"
        print(f"\\rbar {step % 10 * '#':10}|", end=end, flush=True)
links = [os.path.realpath(f"/proc/self/fd/{name}") for name in os.listdir("/proc/self/fd")]
print("\\nsockets:", sum("socket:" in link for link in links), "lines:", step // 10)
"""
SLEEP = 7
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def until(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return result


@pytest.fixture
def start(build, driver_env, tmp_path):
    started = []

    def run(*options, name="train.py", text=PROGRAM, env=None, **more):
        (tmp_path / name).write_text(text)
        command = [build / "gpuguard", "run", *options, "--", sys.executable, name, "a-secret"]
        more = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        } | more
        env = {**os.environ, **driver_env, "TMPDIR": str(tmp_path), **(env or {})}
        started.append(subprocess.Popen(command, cwd=tmp_path, env=env, text=True, **more))
        return started[-1]

    yield run
    (tmp_path / "seen").touch()
    for process in started:
        process.kill()
        process.communicate()


def take_terminal():
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it


class Terminal:
    def __init__(self, start):
        pyte = pytest.importorskip("pyte")

        class Screen(pyte.HistoryScreen):
            def set_margins(self, top=None, bottom=None):
                """Before 0.8.1, pyte keeps the old bottom where none is given."""
                super().set_margins(top, bottom or self.lines)

        self.screen = Screen(80, 24, history=100_000)
        self.stream = pyte.ByteStream(self.screen)
        self.master, own = pty.openpty()
        self.resize(24)
        self.process = start(
            "--live",
            "-o",
            os.devnull,
            env={"TERM": "xterm"},
            stdin=own,
            stdout=own,
            stderr=own,
            start_new_session=True,
            preexec_fn=take_terminal,
        )
        os.close(own)

    def resize(self, rows):
        self.screen.resize(rows, 80)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, 80, 0, 0))

    def rows(self):
        with contextlib.suppress(OSError):
            while select.select([self.master], [], [], 0)[0]:
                self.stream.feed(os.read(self.master, 65536))
        return [row.rstrip() for row in self.screen.display]

    def shows_ledger(self):
        rows = self.rows()
        return rows[-7].startswith("gpuguard, last minute: step") and any(
            re.search(rf"ms  input-wait +train.py:{SLEEP} ", row) for row in rows[-6:]
        )

    def is_whole(self):
        rows = self.rows()
        whole = self.screen.margins in (None, (0, self.screen.lines - 1))
        return whole and not any("last minute" in row for row in rows)

    def all_rows(self):
        above = [
            "".join(row[x].data for x in range(80)).rstrip() for row in self.screen.history.top
        ]
        return [row for row in above + self.rows() if row]


def test_the_panel_leaves_lines_and_progress_bars_alone(start, tmp_path):
    terminal = Terminal(start)
    until(lambda: terminal.shows_ledger() and len(terminal.screen.history.top) > 30)
    (tmp_path / "seen").touch()
    until(lambda: terminal.rows() and terminal.process.poll() is not None)
    assert terminal.is_whole()
    *rows, last = terminal.all_rows()
    count = int(last.rpartition("lines: ")[2])
    assert rows[:count] == [f"bar {' ' * 10}| line {n + 1}" for n in range(count)]
    assert all(re.fullmatch(r"bar #+ *\|", row) for row in rows[count:])


@pytest.mark.parametrize("how", ["ctrl-c", signal.SIGTERM, signal.SIGKILL])
def test_the_terminal_is_given_back(start, how):
    terminal = Terminal(start)
    # Python may swallow a Ctrl-C that comes during an import.
    until(lambda: any("bar" in row for row in terminal.rows()) and not terminal.is_whole())
    if how == "ctrl-c":
        os.write(terminal.master, b"\3")
    else:
        terminal.process.send_signal(how)
    until(lambda: terminal.is_whole() and terminal.process.poll() is not None)


def test_the_panel_follows_the_size_of_the_terminal(start):
    terminal = Terminal(start)
    until(terminal.shows_ledger)
    terminal.resize(40)
    until(terminal.shows_ledger)
    assert sum("last minute" in row for row in terminal.rows()) == 1


def test_without_a_terminal_it_prints_plain_lines(start, tmp_path):
    process = start("--live", "-o", os.devnull)
    lines = [process.stderr.readline() for _ in range(3)]
    (tmp_path / "seen").touch()
    assert lines[1].startswith("gpuguard, last minute: step")
    assert f"train.py:{SLEEP}" in lines[2]
    assert "\33" not in "".join([*lines, *process.communicate()])


def url_of(process):
    return process.stderr.readline().removeprefix("gpuguard: metrics at ").strip()


def scrape(url):
    with DIRECT.open(url, timeout=60) as reply:
        assert reply.headers["Content-Type"].startswith("text/plain; version=0.0.4")
        return reply.read().decode()


def values(page, name):
    return {
        m[1]: float(m[2]) for m in re.finditer(rf"^gpuguard_{name}(\{{.*\}}|) (\S+)$", page, re.M)
    }


def promtool(*arguments, **more):
    if not shutil.which("promtool"):
        pytest.skip("Prometheus is not installed")
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True, **more)
    assert done.returncode == 0, done.stdout + done.stderr


def test_metrics_count_up_and_keep_text_as_text(start, tmp_path):
    process = start("--metrics", "0", "--format", "json", "-o", "report.json", name='a"\\\n\33.py')
    url = url_of(process)
    assert url.startswith("http://127.0.0.1:")
    pages = [scrape(url)]
    while len(set(pages)) < 4 or not values(pages[-1], "idle_seconds_total"):
        pages.append(until(lambda: (page := scrape(url)) != pages[-1] and page))
    with pytest.raises(urllib.error.HTTPError, match="404"):
        scrape(url.replace("metrics", "other"))
    (tmp_path / "seen").touch()
    assert "sockets: 0" in process.communicate()[0]

    page = pages[-1]
    promtool("check", "metrics", input=page)
    assert "secret" not in page and "\33" not in page
    for name in ("step_seconds_count", "idle_seconds_total", "driver_calls_total"):
        totals = [sum(values(one, name).values()) for one in pages]
        assert totals == sorted(totals) and totals[-1] > 0
    idle = values(page, "idle_seconds_total")
    assert max(idle, key=idle.get) == f'{{cause="input-wait",line="a\\"\\\\��.py:{SLEEP}"}}'
    assert sum(idle.values()) == pytest.approx(
        sum(values(page, "gpu_idle_seconds_total").values()), 0.1
    )
    assert list(values(page, "memory_bytes").values()) == [1 << 24]
    assert min(values(page, "step_seconds").values()) >= 0.038  # quantiles come from buckets
    steps = json.loads((tmp_path / "report.json").read_text())["summary"]["steps"]
    assert sum(values(page, "step_seconds_count").values()) <= steps


STANDS_STILL = """
import ctypes, os, time
cuda, device = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
for size in 1 << 20, 1 << 24:
    cuda.cuMemAlloc_v2(ctypes.byref(device), size)
    for _ in range(5000 if size == 1 << 20 else 1):
        cuda.cuMemsetD8Async(device, 0, ctypes.c_size_t(8), None)
    while not os.path.exists(str(size)):
        time.sleep(0.05)
"""


def test_the_memory_is_up_to_date_while_the_steps_stand_still(start, tmp_path):
    process = start("--metrics=0", "--stretch-kb=64", text=STANDS_STILL)
    url, held = url_of(process), 0
    for size in 1 << 20, 1 << 24:
        held += size
        until(lambda held=held: sum(values(scrape(url), "memory_bytes").values()) == held)
        (tmp_path / str(size)).touch()
    assert process.wait() == 0


def test_the_report_on_a_running_job_says_that_it_ran_out_of_memory(start, gpuguard, tmp_path):
    text = STANDS_STILL.replace(
        "    while", "    cuda.cuMemAlloc_v2(ctypes.byref(device), 1 << 30)\n    while"
    )
    start("--keep-log=logs", "--stretch-kb=64", text=text, env={"TEST_DRIVER_MEMORY": str(1 << 28)})
    until(lambda: list(tmp_path.glob("logs/*.ggprofile")))
    until(lambda: list(tmp_path.glob("logs/*.ggsofar")))
    until(lambda: "ran out of memory on GPU 0 when train.py:8" in gpuguard("report", "logs").stdout)


def test_a_long_evaluation_is_a_phase_and_none_of_its_turns_a_step(start, program, tmp_path):
    for _ in range(1000):
        program.launch(f"4 {MODEL}", 2000)
        program.launch(f"6 {OPTIMIZER}", 1000, "adam")
        program.wait(7)
    # The steps are long past, and the evaluation is recent for as long as the test may take.
    program.now = program.next_sample = program.returned = (time.monotonic() + 3600) * 1e6
    for _ in range(2000):
        program.launch(f"13 {MODEL}", 10000)
        program.read_back(13)
    program.save(tmp_path / "made", pid=os.getpid())
    text = (
        f"import os, time; os.rename('made/{os.getpid()}.gglog', 'logs/1.gglog'); time.sleep(600)"
    )
    url = url_of(start("--metrics=0", "--stretch-kb=64", "--keep-log=logs", name="a.py", text=text))
    phase = '{phase="evaluation"}'
    until(lambda: values(scrape(url), "phase_seconds_total").get(phase, 0) > 19)
    page = scrape(url)
    assert sum(values(page, "step_seconds_count").values()) == pytest.approx(1000, abs=2)
    assert (
        values(page, "step_seconds").get(f'{{process="{os.getpid()}",quantile="0.5"}}', 0) < 0.004
    )


def test_a_rank_shows_its_time_in_collectives(start, tmp_path):
    clients = Path(__file__).parent / "clients"
    text = "import sys; sys.argv[1:] = 12, 'done'\n" + (clients / "ranks.py").read_text()
    env = {"PYTHONPATH": str(clients / "site-packages"), "MEETING": str(tmp_path / "meeting")}
    ranks = [
        start("--metrics=0", name=f"{n}.py", text=text, env=env | {"RANK": n, "WORLD_SIZE": "2"})
        for n in "01"
    ]

    url = url_of(ranks[0])
    until(lambda: sum(values(scrape(url), "step_seconds_count").values()) >= 8)
    page = scrape(url)
    promtool("check", "metrics", input=page)
    [(labels, seconds)] = values(page, "collective_seconds_total").items()
    assert labels == '{process="rank 0"}'
    assert 0 < seconds < values(page, "step_seconds_sum")[labels]


def test_labels_are_bounded(start, tmp_path):
    sleep = "    time.sleep(0.002); cuda.cuMemsetD8Async(device, 0, ctypes.c_size_t(8), None)\n"
    for n in range(5):
        (tmp_path / f"{n}.py").write_text(re.sub(r" +time.sleep.*\n", sleep * 25, PROGRAM))
    text = (
        "import os, sys; os.system(f'for n in 0 1 2 3 4; do {sys.executable} $n.py & done; wait')"
    )
    process = start("--metrics", "localhost:0", text=text)
    url = url_of(process)

    def named_lines():
        return [name for name in values(scrape(url), "idle_seconds_total") if ".py:" in name]

    # A small line is "other" from the start, so that says nothing of the limit.
    until(lambda: len(named_lines()) >= 64 and 'line="other"' in scrape(url))
    until(lambda: len(values(scrape(url), "step_seconds_count")) == 5)
    assert len(named_lines()) == 64 and len(values(scrape(url), "idle_seconds_total")) <= 80
    page = scrape(url)
    by_line, in_all = (sum(values(page, f"{n}idle_seconds_total").values()) for n in ("", "gpu_"))
    assert by_line <= in_all * 1.001


def test_prometheus_scrapes_it(start, tmp_path):
    promtool("test", "rules", HERE / "alerts_test.yml")
    url = url_of(start("--metrics", ":0"))
    target = {
        "job_name": "job",
        "scrape_interval": "1s",
        "static_configs": [{"targets": [url.split("/")[2]]}],
    }
    rules = str(HERE.parent.parent / "docs/prometheus/alerts.yml")
    (tmp_path / "p.yml").write_text(json.dumps({"scrape_configs": [target], "rule_files": [rules]}))
    command = [
        "prometheus",
        "--config.file=p.yml",
        "--storage.tsdb.path=data",
        "--web.listen-address=127.0.0.1:0",
    ]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as prometheus:
        try:
            lines = (re.search(r'"Listening on" address=(\S+)', line) for line in prometheus.stderr)
            api = f"http://{next(filter(None, lines))[1]}/api/v1/query?query="

            def largest_cause():
                with contextlib.suppress(urllib.error.HTTPError):
                    return json.load(DIRECT.open(api + "topk(1,gpuguard_idle_seconds_total)"))[
                        "data"
                    ]["result"]

            [series] = until(largest_cause)
        finally:
            prometheus.kill()
    assert series["metric"]["line"] == f"train.py:{SLEEP}"
    # The example alerts name only what is served.
    served = set(re.findall(r"gpuguard_\w+", scrape(url)))
    assert set(re.findall(r"gpuguard_\w+", Path(rules).read_text())) <= served


def test_a_port_in_use_stops_the_run_before_the_program(gpuguard, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = gpuguard("run", "--metrics", taken.getsockname()[1], "--", "touch", "ran")
    assert done.returncode == 2 and "already in use" in done.stderr
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "address", ["", "metrics", "70000", "127.0.0.1", "127.0.0.1:", "::1", ":-1", "0/x"]
)
def test_a_bad_address_is_refused(gpuguard, address):
    done = gpuguard("run", "--metrics", address, "--", "true")
    assert done.returncode == 2 and "--metrics takes" in done.stderr


def test_each_rank_of_a_node_has_a_port_of_its_own(gpuguard):
    place = {"OMPI_COMM_WORLD_RANK": "11", "OMPI_COMM_WORLD_LOCAL_RANK": "3"}
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = gpuguard("run", "--metrics", port - 3, "--", "true", env=place)
    assert f"port {port} of 127.0.0.1: Address already in use" in done.stderr


@pytest.mark.parametrize("option", ["--live", "--metrics=0", "--hang=5"])
def test_only_a_program_can_be_watched(gpuguard, option):
    assert option.partition("=")[0] in gpuguard("report", option, ".").stderr
    assert "--from-log runs none" in gpuguard("run", option, "--from-log", ".").stderr
