"""Threads and child processes. These run on both drivers, and under ThreadSanitizer."""


def test_threads_on_two_devices_lose_no_call(watch, client):
    watched = watch(client, "threads")
    assert watched.summary["exit_status"] == 0, watched.stderr
    assert watched.summary["calls_by_name"]["cuLaunchKernel"] == 8000
    assert [(f["rule"], f["count"]) for f in watched.findings] == [("sync", 8000)]


def test_forked_children_share_a_finding(watch, client):
    watched = watch(client, "cold_forks")
    assert [p["calls"] > 0 for p in watched.summary["processes"]] == [False, True, True]
    assert [(f["count"], f["per_step"]) for f in watched.findings] == [(80, 1)]


def test_a_child_leaves_the_parents_log_alone(watch, client):
    watched = watch(client, "forks_a_loader")
    assert [f["count"] for f in watched.findings] == [80]
    assert not watched.summary["partial"]
