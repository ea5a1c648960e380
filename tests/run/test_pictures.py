"""The web page, in a real browser, and the trace for Perfetto."""

import json
import os
import shutil
from collections import defaultdict

import pytest

TURNS = "host_and_device_take_turns"
HOSTILE = '<img src=x onerror="document.title=1"></script></div>&amp;'
pytestmark = pytest.mark.skipif(
    bool(os.environ.get("GG_REAL_DRIVER")), reason="the test driver is enough for these"
)


@pytest.fixture(scope="module")
def browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    if not shutil.which("chromedriver"):
        pytest.skip("chromedriver is not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    flags = """headless disable-gpu no-first-run disable-background-networking disable-sync
    disable-component-update window-size=1200,900""".split()
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    service = webdriver.chrome.service.Service(shutil.which("chromedriver"))
    with webdriver.Chrome(service=service, options=options) as opened:
        yield opened


@pytest.fixture
def show(browser, watch, tmp_path):
    """Runs a command, opens its page, and returns the report and a way to select elements."""

    def run(*command):
        watched = watch(*command, options=["--html", "page.html"])
        browser.get((tmp_path / "page.html").as_uri())
        assert browser.get_log("browser") == []
        return watched.report, lambda selector: browser.find_elements("css selector", selector)

    return run


def test_page_shows_verdict_findings_and_both_timelines(show, browser, client):
    report, select = show(client, TURNS)
    assert "A step takes" in select("#verdict")[0].text
    places = [f"{f['path']}:{f['line']}" for f in report["findings"]]
    assert [place.text for place in select("article .place")] == places
    assert "if (strchr(stalls" in select("article .here")[0].text
    lanes = [name.text for name in select("#now .lane:not(.axis) > span")]
    assert lanes == ["host", "stream 1", "GPU idle"]
    assert select("#now .stall") and select("#predicted .work") and not select("#predicted .stall")
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_an_idle_gap_leads_to_its_finding(show, browser, client):
    from selenium.webdriver import ActionChains

    _, select = show(client, TURNS)
    gap = max(select("#now a.blamed"), key=lambda box: box.size["width"])
    ActionChains(browser).move_to_element(gap).perform()
    tip = select("#tip")[0].text
    gap.click()
    assert f"after the stall at {select('article:target .place')[0].text}" in tip


def test_zoom_changes_the_axis(show, client):
    _, select = show(client, TURNS)
    whole = select("#now .axis")[0].text
    select("button[title='Zoom in']")[0].click()
    assert select("#now .axis")[0].text != whole
    select("button[title='Zoom out']")[0].click()
    assert select("#now .axis")[0].text == whole


def test_a_run_without_steps_has_findings_but_no_timeline(show, client):
    _, select = show(client, "ranges_race_by_one_byte")
    assert len(select("article.error")) == 1 and not select("#timeline")[0].is_displayed()


def test_users_text_stays_text(show, browser, tmp_path):
    script = tmp_path / "<b>&loop.py"
    script.write_text(
        "import ctypes\n"
        "cuda = ctypes.CDLL('libcuda.so.1')\n"
        "address = ctypes.c_uint64()\n"
        "cuda.cuMemAlloc_v2(ctypes.byref(address), 8)\n"
        "for _ in range(20):\n"
        "    cuda.cuMemsetD8Async(address, 0, 8, None)\n"
        f"    cuda.cuCtxSynchronize()  # {HOSTILE}\n"
    )
    _, select = show("/usr/bin/python3", script, HOSTILE)
    assert HOSTILE in select("article .here")[0].text and script.name in select(".command")[0].text
    assert select("#now .stall") and not select("img") and browser.title == "gpuguard run"


def test_trace_has_both_runs_in_slices_that_never_overlap(watch, client, tmp_path):
    watch(client, TURNS, options=["--trace", "trace.json"])
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    names = {(e["pid"], e["tid"]): e["args"]["name"] for e in events if e["name"] == "thread_name"}
    lanes = defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            lanes[event["pid"], names[event["pid"], event["tid"]]].append(event)
    for slices in lanes.values():
        for one, next_one in zip(slices, slices[1:], strict=False):
            assert round((one["ts"] + one["dur"]) * 1000) <= round(next_one["ts"] * 1000)
    assert {e["cat"] for e in lanes[1, "host"]} == {"call", "sync", "readback"}
    assert "spin" in {e["name"] for e in lanes[1, "stream 1"]}
    assert lanes[2, "stream 1"][-1]["ts"] < lanes[1, "stream 1"][-1]["ts"]


@pytest.mark.parametrize("option", ["--html", "--trace"])
def test_a_place_that_cannot_be_written_fails_before_the_run(watch, tmp_path, option):
    run = watch("touch", "started", options=[option, "missing/out"])
    assert run.status == 2 and "missing/out" in run.stderr and not (tmp_path / "started").exists()
