"""The stall rules and the steady state, on the C and C++ clients. These run on both drivers."""

import pytest


@pytest.mark.scenarios("stalls.c", "steady_state.c", "templates.cpp")
def test_scenario(watch, client, scenario, marks):
    watched = watch(client, scenario)
    assert watched.marks == marks
    assert watched.summary["exit_status"] == 0, watched.stderr
