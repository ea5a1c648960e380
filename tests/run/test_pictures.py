"""The web page, in a real browser, and the trace for Perfetto."""

import json
import os
import shutil
from collections import defaultdict

import pytest
from made_up import LOCKED, Program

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


@pytest.fixture
def starved(browser, gpuguard, tmp_path):
    """The page of a made-up run, and a way to select its elements."""
    (tmp_path / "train.py").write_text(
        "for batch in loader:\n    loss = model(batch)\n    log(loss)\n"
    )
    program = Program(tmp_path / "train.py")
    for step in range(40):
        program.host(
            "1 torch/utils/data/dataloader.py:_get_data", 30000 + 90000 * (step == 30), LOCKED
        )
        program.launch(2, 10000)
        program.wait(3)
        program.host(3, 4000)
    program.save(tmp_path / "logs")
    gpuguard("run", "--from-log", "logs", "--html", "page.html")
    browser.set_window_size(1200, 1400)
    browser.get((tmp_path / "page.html").as_uri())
    yield lambda selector: browser.find_elements("css selector", selector)
    assert browser.get_log("browser") == []


def texts(elements):
    return [element.text for element in elements]


def test_the_page_of_a_long_run_offers_its_slowest_step(browser, program, analyse, tmp_path):
    for step in range(1000):
        program.host(9, 50000 if step == 700 else 500)
        program.launch(4, 1000)
        program.wait(7)
    analyse(program, "--stretch-kb", "32", "--html", "page.html")
    browser.get((tmp_path / "page.html").as_uri())
    choices = browser.find_elements("css selector", "#timeline option")
    assert texts(choices)[::3] == ["a typical step", "the slowest step: 701"]
    choices[3].click()
    assert texts(browser.find_elements("css selector", "#timeline h3")) == ["Now 51 ms"]
    choices[0].click()
    assert len(browser.find_elements("css selector", "#timeline .view")) == 2
    assert browser.get_log("browser") == []


def test_page_shows_the_ledger_the_steps_and_both_timelines(starved, browser):
    rows = texts(starved("#ledger tr"))
    assert (
        rows[0].split()[:4] == ["32.2", "ms", "input-wait", "train.py:1"] and "GPU busy" in rows[-1]
    )
    heights = [column.size["height"] for column in starved("#steps g")]
    assert len(heights) == 39 and heights.index(max(heights)) == 29
    assert texts(starved("#now .lane:not(.axis) > span")) == ["host", "stream 1", "GPU idle"]
    assert (
        starved("#now .stall") and starved("#predicted .work") and not starved("#predicted .stall")
    )
    assert "work" in texts(starved("#gpu-time .name"))
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_the_largest_gap_leads_to_its_cause(starved, browser):
    from selenium.webdriver import ActionChains

    gap = max(starved("#now .gaps a"), key=lambda box: box.size["width"])
    ActionChains(browser).move_to_element(gap).perform()
    assert "input-wait: waits for the next batch, at train.py:1" in starved("#tip")[0].text
    gap.click()
    assert texts(starved("article:target .place")) == ["train.py:1"]


def test_the_keyboard_alone_is_enough(starved, browser):
    from selenium.webdriver import ActionChains, Keys

    def press(*keys):
        ActionChains(browser).send_keys(*keys).perform()
        return starved("#now .axis")[0].text

    whole = press(Keys.TAB * (len(starved("#ledger a")) + 1), Keys.DOWN, Keys.DOWN)
    assert "GPU idle, input-wait" in starved("#tip")[0].text
    assert press("+") != whole and press("0") == whole
    press(Keys.LEFT, Keys.ENTER)
    assert texts(starved("article:target .place")) == ["train.py:3"]


def test_zoom_by_drag_wheel_and_button(starved, browser):
    from selenium.webdriver import ActionChains
    from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
    from selenium.webdriver.support.wait import WebDriverWait

    track, axis = starved("#now .gaps .track")[0], starved("#now .axis")[0]
    whole = axis.text
    for gesture in (
        lambda chain: chain.click_and_hold(track).move_by_offset(100, 0).release(),
        lambda chain: chain.scroll_from_origin(ScrollOrigin.from_element(track), 0, -300),
        lambda chain: chain.click(starved("button[title='Zoom in']")[0]),
    ):
        gesture(ActionChains(browser)).perform()
        WebDriverWait(browser, 120, 0.05).until(lambda _: axis.text != whole)
        assert not starved("article:target")
        for _ in range(5):
            starved("button[title='Zoom out']")[0].click()
        assert axis.text == whole


def test_the_axis_stays_readable_in_a_narrow_window(starved, browser):
    browser.set_window_size(360, 800)
    browser.refresh()
    ticks = [tick.rect for tick in starved("#now .axis .track > *")]
    assert len(ticks) >= 2 and all(
        a["x"] + a["width"] < b["x"] for a, b in zip(ticks, ticks[1:], strict=False)
    )
    assert browser.execute_script("return document.body.scrollWidth <= innerWidth")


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
    assert (
        any(HOSTILE in text for text in texts(select("article .here")))
        and script.name in select(".command")[0].text
    )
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
    assert {e["cat"] for e in lanes[1, "host"]} >= {"call", "sync", "readback"}
    assert "spin" in {e["name"] for e in lanes[1, "stream 1"]}
    assert lanes[2, "stream 1"][-1]["ts"] < lanes[1, "stream 1"][-1]["ts"]


@pytest.mark.parametrize("option", ["--html", "--trace"])
def test_a_place_that_cannot_be_written_fails_before_the_run(watch, tmp_path, option):
    run = watch("touch", "started", options=[option, "missing/out"])
    assert run.status == 2 and "missing/out" in run.stderr and not (tmp_path / "started").exists()


def test_a_race_stays_readable_in_a_narrow_window(show, browser, client):
    browser.set_window_size(500, 900)
    _, select = show(client, "ranges_race_by_one_byte")
    [picture] = select("svg.race")
    assert "missing wait" in picture.text and picture.size["width"] >= 700
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    browser.set_window_size(1200, 900)
