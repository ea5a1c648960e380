"""`gpuguard report`: what it merges, what it names and leaves out, and how it shows many ranks."""

import copy
import json
import os
import random
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from made_up import BLOCKED, DEVICE
from made_up_job import Job
from many_ranks import multiply
from test_memory import MEMORY_RECORD
from test_pictures import HOSTILE, browser  # noqa: F401

CLIENTS = Path(__file__).parent / "clients"


@pytest.fixture(scope="module")
def recorded(build, driver_env, tmp_path_factory):
    """A folder for each rank, of which only the profiles are left.

    The logs are made up. A real job's profiles differ each time, and so would a seed's damage.
    """
    folder = tmp_path_factory.mktemp("job")
    job = Job(CLIENTS / "ranks.py", 3)
    for rank in job.ranks:
        rank.record(MEMORY_RECORD, struct.pack("iIQQ", 0, 0, 7 << 30, 8 << 30))
        rank.call("cuMemAlloc", 14, 5, copy=(DEVICE, 0, 1 << 40, 0, 1 << 20))
    for _ in range(12):
        job.ranks[1].host(17, 60_000, BLOCKED)
        for rank in job.ranks:
            rank.launch("18 job_library.py:compute", 1000)
        job.all_reduce("19 job_library.py:all_reduce", 100)
        for rank in job.ranks:
            rank.wait("20 job_library.py:synchronize")
    for n, rank in enumerate(job.ranks):
        rank.save(folder, pid=100 + n)
        program = ["mv", f"{100 + n}.gglog", f"node{n}/rank-{n}"]
        subprocess.run(
            [build / "gpuguard", "run", "--fail-on=never", f"--keep-log=node{n}", "--", *program],
            env={**os.environ, **driver_env, "RANK": str(n), "WORLD_SIZE": "3"},
            cwd=folder,
            check=True,
        )
    for log in folder.glob("**/*.gglog"):
        log.unlink()
    return [folder / f"node{n}" for n in range(3)]


@pytest.fixture
def nodes(recorded, tmp_path):
    return [shutil.copytree(node, tmp_path / node.name, symlinks=True) for node in recorded]


def profile_in(folder):
    [path] = folder.glob("**/*.ggprofile")
    return path


def edit(folder, change):
    document = json.loads(profile_in(folder).read_text())
    change(document["result"])
    profile_in(folder).write_text(json.dumps(document))


@pytest.fixture
def merge(gpuguard):
    """Returns the ranks that were merged, and what is named as left out."""

    def run(*folders):
        text = gpuguard("report", "--fail-on=never", *folders)
        summary = json.loads(gpuguard("report", "--format", "json", *folders).stdout)["summary"]
        named = [line for line in text.stdout.splitlines() if "report is partial" in line]
        assert summary["partial"] == bool(named)
        assert text.returncode == (2 if named else 0)
        return [row["rank"] for row in summary["ranks"]], "\n".join(named)

    return run


def test_order_and_repeats_change_nothing(gpuguard, nodes, merge):
    assert merge(*nodes) == ([0, 1, 2], "")
    again = gpuguard("report", nodes[2], nodes[0], nodes[1], f"{nodes[0]}/.")
    assert again.stdout == gpuguard("report", *nodes).stdout


def test_a_folder_of_nodes_stands_for_them(gpuguard, nodes, merge, tmp_path):
    (tmp_path / "checkpoints").mkdir()
    assert merge(tmp_path) == ([0, 1, 2], "")
    assert gpuguard("report", tmp_path).stdout == gpuguard("report", *nodes).stdout


def test_so_does_one_of_nodes_that_have_a_folder_of_logs(nodes, merge, tmp_path):
    for node in nodes:
        (tmp_path / "all" / node.name).mkdir(parents=True)
        node.rename(tmp_path / "all" / node.name / "logs")
    assert merge("all") == ([0, 1, 2], "")


def test_a_copy_from_while_the_job_ran_gives_way(gpuguard, nodes, tmp_path):
    early = shutil.copytree(nodes[1], tmp_path / "early")
    edit(early, lambda result: result.update(calls=10, seen_calls=10, ended=0))
    (early / "rank-1/watching").write_text("kept elsewhere")
    whole = gpuguard("report", *nodes).stdout
    assert gpuguard("report", early, *nodes).stdout == whole
    assert gpuguard("report", *nodes, early).stdout == whole


def test_a_rank_that_was_not_timed_meets_no_idle_limit(gpuguard, nodes):
    edit(nodes[1], lambda result: result.update(timed=False, loops=[], tallies=[]))
    done = gpuguard("report", "--fail-on=never", "--max-idle=99", *nodes)
    assert done.returncode == 2 and "Idle limit not judged" in done.stdout


@pytest.mark.parametrize("end", ["window", "kill"])
@pytest.mark.parametrize("last_calls", [1, 2, 3])
def test_a_step_that_is_cut_off_does_not_shorten_the_mean(
    gpuguard, program, tmp_path, end, last_calls
):
    for call in range(15 + last_calls):
        if call % 3 < 2:
            program.launch(4 + call % 3, 10, gap=50_000)
        else:
            program.read_back(7)
    until_ns = int(program.now * 1e3) + 1000
    if end == "window":
        program.launch(4, 10)
    program.save(tmp_path / "logs")
    name, text = ("settings", f"\nuntil-ns={until_ns}\n") if end == "window" else ("watching", "x")
    (tmp_path / "logs" / name).write_text(text)
    summary = json.loads(gpuguard("report", "--format=json", "logs").stdout)["summary"]
    assert summary["steps"] == 5 + last_calls // 3
    assert summary["step_us"] == pytest.approx(100_000, rel=0.01)


def test_a_pipe_in_a_profile_s_place_is_named(nodes, merge):
    os.mkfifo(nodes[0] / "rank-0/9.ggprofile")
    ranks, named = merge(*nodes)
    assert ranks == [0, 1, 2] and "9.ggprofile is not a gpuguard profile" in named


def test_a_file_and_a_folder_are_told_apart(gpuguard, nodes):
    assert "is a file, and no folder" in gpuguard("report", profile_in(nodes[0])).stderr
    assert "use `gpuguard report --format json" in gpuguard("diff", *nodes[:2]).stderr


def test_a_missing_rank_is_named(nodes, merge):
    ranks, named = merge(nodes[1], "absent")
    assert ranks == [1]
    assert "ranks 0, 2 of 3 have no profile" in named
    assert "absent" in named


def test_an_empty_folder_is_named(nodes, merge, tmp_path):
    (tmp_path / "empty").mkdir()
    ranks, named = merge(*nodes, "empty")
    assert (ranks, named.endswith("empty holds no profile")) == ([0, 1, 2], True)


@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_cut_off_profile_is_named(gpuguard, nodes, merge, kept):
    path = profile_in(nodes[2])
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    ranks, named = merge(*nodes)
    assert ranks == [0, 1]
    assert path.name in named
    assert "rank 2 of 3 has no profile" in named
    assert "waits for rank 1" in gpuguard("report", *nodes).stdout


def test_another_programs_file_is_named(nodes, merge):
    (nodes[0] / "notes.ggprofile").write_text('{"format": "something else"}')
    ranks, named = merge(*nodes)
    assert (ranks, "notes.ggprofile is not a gpuguard profile" in named) == ([0, 1, 2], True)


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"size": 4}, "a job of another size"),
        ({"world": 5}, "another job"),
        ({"job": 5}, "another job"),
    ],
)
def test_another_jobs_rank_is_named_even_if_it_comes_first(nodes, merge, change, why):
    edit(nodes[0], lambda result: result["place"][0].update(change))
    ranks, named = merge(*nodes)
    assert ranks == [1, 2]
    assert f"{profile_in(nodes[0])} (rank 0 of {change.get('size', 3)}) is of {why}" in named


def test_a_rank_that_ended_before_it_met_the_others_belongs(nodes, merge):
    edit(nodes[0], lambda result: (result["place"][0].pop("world"), result.pop("loops")))
    assert merge(*nodes) == ([0, 1, 2], "")


def test_a_second_run_of_a_rank_is_named(nodes, merge, tmp_path):
    again = shutil.copytree(nodes[2], tmp_path / "again", symlinks=True)
    edit(again, lambda result: result.update(pid=1))
    ranks, named = merge(*nodes, again)
    assert (ranks, f"repeats a rank that is in {nodes[2]}" in named) == ([0, 1, 2], True)


def test_the_longest_attempt_of_a_restarted_job_is_the_one(gpuguard, nodes, merge):
    for node in nodes:
        edit(node, lambda result: result["place"][0].update(job=7))
        first = json.loads(profile_in(node).read_text())
        first["result"]["pid"] = 1
        first["result"]["place"][0]["world"] = 5
        for loop in first["result"]["loops"]:
            loop["ns"] //= 2
        profile_in(node).with_name("1.ggprofile").write_text(json.dumps(first))
    assert merge(*nodes) == ([0, 1, 2], "")
    rows = json.loads(gpuguard("report", "--format=json", *nodes).stdout)["summary"]["ranks"]
    assert 1 not in {row["pid"] for row in rows}


def test_a_program_that_failed_is_said_to_and_meets_no_limit(gpuguard, watch, client):
    line = f"{client} host_and_device_take_turns; exit 3"
    limits = ["--max-idle=100", "--budget=all=1000"]
    run = watch("sh", "-c", line, options=["--keep-log", "kept", *limits])
    assert run.status == 3
    assert not any(limit["met"] for limit in [run.summary["max_idle"], *run.summary["budgets"]])
    done = gpuguard("diff", "report.json", "report.json", "--max-slowdown=100")
    assert done.returncode == 2 and "not judged" in done.stdout
    done = gpuguard("report", "--max-idle=100", "--fail-on=never", "kept")
    assert done.returncode == 2
    assert "The program in kept failed with status 3" in done.stdout
    assert "Idle limit not judged" in done.stdout


def test_a_line_has_one_name_wherever_the_report_is_made(gpuguard, nodes):
    def lines(folder):
        text = gpuguard("report", *nodes, cwd=folder).stdout.partition("by line")[2]
        return [row.split()[-1] for row in text.partition("GPU time")[0].splitlines()[1:]]

    assert lines(CLIENTS) and all(name.startswith("ranks.py:") for name in lines(CLIENTS))
    assert lines(CLIENTS.parent) == [f"clients/{name}" for name in lines(CLIENTS)]


def test_every_format_names_what_is_missing(gpuguard, nodes):
    for name in ("json", "sarif", "github"):
        done = gpuguard("report", "--format", name, *nodes[:2])
        assert "rank 2 of 3 has no profile" in done.stdout


def test_an_unrelated_run_is_named(nodes, merge, watch, client):
    watch(client, "host_and_device_take_turns", options=["--keep-log", "other"])
    ranks, named = merge("other", *nodes)
    assert (ranks, "other/" in named, "is left out" in named) == ([0, 1, 2], True, True)


def test_one_process_is_reported_as_run_did(gpuguard, watch, client):
    run = watch(client, "host_and_device_take_turns", options=["--keep-log", "kept"])
    done = gpuguard("report", "--format", "json", "kept")
    assert (done.returncode, json.loads(done.stdout)["findings"]) == (1, run.report["findings"])


@pytest.mark.parametrize("arguments", [[], ["absent"], ["."]])
def test_nothing_to_report_on_is_trouble(gpuguard, arguments):
    done = gpuguard("report", *arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)


@pytest.mark.parametrize("option", ["-o", "--html", "--trace"])
def test_a_profile_is_not_written_over(gpuguard, nodes, option):
    before = profile_in(nodes[1]).read_bytes()
    assert gpuguard("report", option, profile_in(nodes[1]), *nodes).returncode == 2
    assert profile_in(nodes[1]).read_bytes() == before


VALUES = [0, 1, -1, 2**31 - 1, 2**63 - 1, -(2**63), 0.0, 1e-300, 1e24, -1e24, "", "x", [], {}, None]


def places_in(value):
    for key in range(len(value)) if isinstance(value, list) else value:
        yield value, key
        if isinstance(value[key], list | dict):
            yield from places_in(value[key])


def mutate(document, pick):
    for _ in range(pick.choice([1, 2, 8])):
        if not document:
            return
        parent, key = pick.choice(list(places_in(document)))
        like = [value for value in VALUES if type(value) is type(parent[key])]
        choice = pick.random()
        if choice < 0.2:
            del parent[key]
        elif choice < 0.3 and isinstance(parent, list):
            parent.append(copy.deepcopy(parent[key]))
        elif choice < 0.6 and isinstance(parent[key], str) and parent[key]:
            at = pick.randrange(len(parent[key]))
            parent[key] = parent[key][:at] + pick.choice("/9Az") + parent[key][at + 1 :]
        else:
            parent[key] = copy.deepcopy(pick.choice(like if like and choice < 0.9 else VALUES))


def test_no_damage_to_a_profile_stops_the_report(gpuguard, nodes):
    files = {path: path.read_text() for node in nodes for path in node.glob("**/*.gg[ps][rt]*")}
    for seed in range(int(os.environ.get("GG_MUTATIONS", "60"))):
        pick = random.Random(seed)
        damaged = pick.sample(sorted(files), 2)
        for path, text in files.items():
            document = json.loads(text)
            if path in damaged:
                mutate(document, pick)
            path.write_text(json.dumps(document))
        pictures = ["--html=page.html", "--trace=trace.json"]
        done = gpuguard("report", "--format=json", *pictures, *nodes, timeout=60)
        assert done.returncode in (0, 1, 2), (seed, done.stderr)
        assert not re.search("^(?!gpuguard: ).", done.stderr, re.MULTILINE), (seed, done.stderr)
        assert json.loads(done.stdout)["summary"]["processes"], seed


@pytest.fixture
def large(recorded, tmp_path):
    return multiply([profile_in(node) for node in recorded], tmp_path / "large", 1024, {613: 1})


def test_a_thousand_ranks_fit_on_a_screen(gpuguard, large):
    lines = gpuguard("report", *large).stdout.splitlines()
    assert len(lines) < 60
    table = lines[lines.index("1024 ranks on 128 hosts, in ms a step:") + 2 :][:2]
    assert table[0].split()[:2] == ["613", "node076"]
    assert "late: input-wait" in table[0]
    assert table[1].split()[:4] == ["0-612,", "614-1023", "128", "hosts"]
    assert any("1023 ranks wait" in line and "for rank 613 on node076" in line for line in lines)


def test_many_cut_off_profiles_fit_too(gpuguard, large):
    cut = [path for node in large[:5] for path in node.glob("*.ggprofile")]
    for path in cut:
        path.write_text("{")
    done = gpuguard("report", *large)
    assert len(done.stdout.splitlines()) < 60
    assert "and 32 more" in done.stdout and "ranks 0-39 of 1024 have no profile" in done.stdout
    assert all(f"{path.parent.name}/{path.name}" in done.stderr for path in cut)


def test_the_page_opens_to_each_rank_by_keyboard(gpuguard, large, browser, tmp_path):  # noqa: F811
    last = large[-1] / "1023.ggprofile"
    last.write_text(last.read_text().replace('"node127"', json.dumps(HOSTILE)))
    gpuguard("report", "--html", "page.html", *large)
    browser.get((tmp_path / "page.html").as_uri())
    assert browser.get_log("browser") == []

    def find(selector):
        return browser.find_element("css selector", selector)

    def shows(selector):
        return browser.execute_script("return arguments[0].checkVisibility()", find(selector))

    assert "late" in find("#rank-613").text
    assert find("#ranks").size["height"] < 400
    assert not shows("#rank-0")
    find("#ranks summary").send_keys("\n")
    assert shows("#rank-0")
    assert HOSTILE in find("#rank-1023").get_attribute("textContent")
    assert len(browser.find_elements("css selector", "[id^=rank-]")) == 1024
