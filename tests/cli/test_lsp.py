"""`gpuguard lsp`, under Neovim and message by message."""

import json
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest

CAPABLE = {
    "hover": {"contentFormat": ["markdown", "plaintext"]},
    "codeAction": {"codeActionLiteralSupport": {}, "isPreferredSupport": True},
    "publishDiagnostics": {"relatedInformation": True, "versionSupport": True},
}
INITIALIZE = {
    "id": 0,
    "method": "initialize",
    "params": {"capabilities": {"textDocument": CAPABLE}},
}
GOODBYE = [{"id": 99, "method": "shutdown"}, {"method": "exit"}]
LINE_FIVE = {"line": 4, "character": 14}


def frame(message):
    body = message if isinstance(message, bytes) else json.dumps(message).encode()
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


def about(path, method, id=None, text=None, **parameters):
    document = {"uri": path.as_uri(), "version": 1, **({"text": text} if text else {})}
    message = {
        "method": f"textDocument/{method}",
        "params": {"textDocument": document, **parameters},
    }
    return {**message, "id": id} if id else message


def hover(path, id=1):
    return about(path, "hover", id, position=LINE_FIVE)


@pytest.fixture
def environment(build, tmp_path_factory):
    home = str(tmp_path_factory.mktemp("home"))
    return {**os.environ, "HOME": home, "XDG_CACHE_HOME": home, "GPUGUARD": str(build / "gpuguard")}


@pytest.fixture
def serve(environment):
    def run(*messages, raw=b""):
        done = subprocess.run(
            [environment["GPUGUARD"], "lsp"],
            input=b"".join(map(frame, messages)) + raw,
            env=environment,
            capture_output=True,
            timeout=120,
        )
        replies, rest = [], done.stdout
        while rest:
            header, rest = rest.split(b"\r\n\r\n", 1)
            size = int(header.removeprefix(b"Content-Length: "))
            replies.append(json.loads(rest[:size]))
            rest = rest[size:]
        return done.returncode, replies, done.stderr.decode()

    return run


def test_neovim_gets_findings_hover_and_a_fix(project, environment):
    if not shutil.which("nvim"):
        pytest.skip("Neovim is not installed")
    project.stall("a b.py")
    script = Path(__file__).parent / "neovim.lua"
    command = ["nvim", "--headless", "--clean", "-n", "a b.py", "-S", script]
    subprocess.run(command, cwd=project.root, env=environment, timeout=200, check=True)
    seen = json.loads((project.root / "seen.json").read_text())
    readback = ["readback", 4, 12, 23]
    assert seen["opened"] == seen["fixed"] == [readback]
    assert seen["edited"] == [readback, ["blocking-upload", 5, 20, 45]]
    assert "Before:" in seen["hover"] and "loss.item()" in seen["hover"]
    assert seen["line"] == '    pair = ("😀", torch.zeros(4, device="cuda"))'


@pytest.mark.parametrize("in_project", [False, True])
def test_an_unsaved_file_is_checked_and_cleared_on_close(project, serve, in_project):
    if in_project:
        project.configure("rules: {readback: warning}")
    path = project.root / "new.py"
    opened = about(path, "didOpen", text=project.loop("total = loss.item()"))
    status, replies, _ = serve(INITIALIZE, opened, hover(path), about(path, "didClose"), *GOODBYE)
    published = [reply["params"]["diagnostics"] for reply in replies if "params" in reply]
    assert [[found["severity"] for found in each] for each in published] == [[1 + in_project], []]
    assert status == 0


def test_a_large_project_gets_a_first_answer_and_then_the_full_one(project, serve):
    project.configure("")
    for number in range(201):
        project.write(f"filler{number}.py", "")
    project.write("train.py", "from a import helper\n" + project.loop("helper()"))
    text = "import torch\ndef helper():\n    torch.cuda.synchronize()\n"
    path = project.write("a.py", text)
    edited = f"\n{text}    torch.cuda.synchronize(1)\n{project.loop('loss.item()')}"
    change = about(path, "didChange", contentChanges=[{"text": edited}])
    _, replies, _ = serve(INITIALIZE, about(path, "didOpen", text=text), hover(path), change)
    published = [reply["params"]["diagnostics"] for reply in replies if "params" in reply]
    lines = [sorted(found["range"]["start"]["line"] for found in each) for each in published]
    # Only train.py makes `helper` hot: its old finding is moved, and its new one comes second.
    assert lines == [[2], [3, 9], [3, 4, 9]]


def test_a_bad_configuration_is_shown(project, serve):
    project.configure("nonsense: 1")
    path = project.write("a.py", "")
    _, replies, _ = serve(INITIALIZE, about(path, "didOpen", text="x"), hover(path))
    assert replies[1]["method"] == "window/showMessage"
    assert "unknown key 'nonsense'" in replies[1]["params"]["message"]


def published_ranges(replies):
    (*_, last) = (reply["params"]["diagnostics"] for reply in replies if "params" in reply)
    return [tuple(found["range"]["start"].values()) for found in last]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_changes_with_ranges_are_applied_in_order(project, serve, ending):
    def change(line, start, end, text):
        places = [{"line": line, "character": character} for character in (start, end)]
        return {"range": dict(zip(("start", "end"), places, strict=True)), "text": text}

    path = project.write("a.py", "")
    text = project.loop('a = ("😀", 0)', "b = 1").replace("\n", ending)
    changes = [
        change(4, 15, 16, "loss.item()"),
        change(5, 8, 999, "2 * loss.item()"),
        change(99, 0, 0, "    c = loss.item()"),
    ]
    opened = about(path, "didOpen", text=text)
    _, replies, _ = serve(INITIALIZE, opened, about(path, "didChange", contentChanges=changes))
    assert published_ranges(replies) == [(4, 15), (5, 12), (6, 8)]


def test_stray_bytes_in_a_message_cost_nothing(project, serve):
    opened = about(project.write("a.py", ""), "didOpen", text=project.loop("a = loss.item()  # ?"))
    _, replies, _ = serve(INITIALIZE, json.dumps(opened).encode().replace(b"# ?", b"# \xe9"))
    assert published_ranges(replies) == [(4, 8)]


def test_a_client_that_can_is_asked_to_watch_the_configuration(serve):
    can = {"capabilities": {"workspace": {"didChangeWatchedFiles": {"dynamicRegistration": True}}}}
    assert len(serve(INITIALIZE, {"method": "initialized"})[1]) == 1
    response = {"id": "watch", "result": None}
    _, (_, request), _ = serve({**INITIALIZE, "params": can}, {"method": "initialized"}, response)
    (registration,) = request["params"]["registrations"]
    watched = [watcher["globPattern"] for watcher in registration["registerOptions"]["watchers"]]
    assert watched == ["**/.gpuguard.yaml", "**/.gpuguard.yml"]


@pytest.mark.parametrize(("only", "count"), [(["quickfix"], 1), (["source.fixAll"], 0)])
def test_only_the_kinds_of_action_asked_for_are_given(project, serve, only, count):
    path = project.write("a.py", "")
    place = {"start": LINE_FIVE, "end": LINE_FIVE}
    asked = about(path, "codeAction", 1, range=place, context={"only": only})
    opened = about(path, "didOpen", text=project.loop("total = loss.item()"))
    (reply,) = (reply for reply in serve(INITIALIZE, opened, asked)[1] if reply.get("id") == 1)
    assert len(reply["result"] or []) == count


@pytest.mark.parametrize("code", ['f"""a\n{loss.item()}"""', '"""a\nb""", loss.item()'])
def test_a_gpu_ok_comment_is_never_put_inside_a_string(project, serve, code):
    path = project.write("a.py", "")
    asked = about(path, "codeAction", 1, range={"start": LINE_FIVE, "end": {"line": 5}})
    opened = about(path, "didOpen", text=project.loop(f"print({code})"))
    (action,) = serve(INITIALIZE, opened, asked)[1][-1]["result"]
    (edit,) = action["edit"]["changes"][path.as_uri()]
    assert (edit["range"]["start"]["line"], edit["newText"]) == (4, "    # gpu-ok: \n")


def test_the_protocols_errors(serve):
    unknown = {"id": "a", "method": "unknown"}
    status, replies, _ = serve(unknown, INITIALIZE, b"{", b"[]", unknown, GOODBYE[0], unknown)
    errors = [(reply["id"], reply["error"]["code"]) for reply in replies if "error" in reply]
    assert errors == [("a", -32002), (None, -32700), (None, -32600), ("a", -32601), ("a", -32600)]
    assert (status, serve(INITIALIZE, GOODBYE[1])[0]) == (0, 1)
    assert serve(INITIALIZE, INITIALIZE)[1][1]["error"]["code"] == -32600


@pytest.mark.parametrize(
    "raw",
    [b"Content-Length: 99999999999\r\n\r\n", b"Content-Length: -1\r\n\r\n", b"x" * 20000],
    ids=range(3),
)
def test_lost_framing_ends_with_a_message(serve, raw):
    status, _, complaint = serve(raw=raw)
    assert status == 2 and complaint.startswith("gpuguard: ")


def mutate(value, chance):
    if chance.random() < 0.08:
        return chance.choice([None, -1, 2**62, 1.5, "", "\0\n😀", [], {}, [[]], "file:///"])
    if isinstance(value, dict):
        return {key: mutate(item, chance) for key, item in value.items()}
    if isinstance(value, list):
        return [mutate(item, chance) for item in value]
    if isinstance(value, str) and "\n" in value:
        cut = chance.randrange(len(value))
        return value[:cut] + value[cut + chance.randrange(4) :]
    return value


def test_mutated_messages_are_all_answered(project, serve):
    path = project.write("a.py", "")
    text = project.loop('a = torch.tensor(1, device="cuda")  # gpu-ok', "b = torch.ones(2).cuda()")
    samples = [
        about(path, "didOpen", text=text),
        about(path, "didChange", contentChanges=[{"text": text}]),
        about(path, "didChange", contentChanges=[{"text": "\r", "range": {"end": LINE_FIVE}}]),
        about(path, "didSave"),
        about(path, "didClose"),
        about(
            path, "codeAction", 1, range={"start": LINE_FIVE, "end": {"line": 9, "character": 0}}
        ),
        hover(path),
    ]
    chance = random.Random(5)
    chosen = chance.choices(samples, k=1500)
    messages = [{**message, "params": mutate(message["params"], chance)} for message in chosen]
    status, replies, complaint = serve(INITIALIZE, *messages, *GOODBYE)
    assert (status, complaint) == (0, "")
    assert sum(reply.get("id") == 1 for reply in replies) == sum("id" in m for m in messages)


@pytest.mark.parametrize("applies_edits", [False, True])
def test_a_plain_client_gets_only_what_it_supports(project, serve, applies_edits):
    capabilities = {"workspace": {"applyEdit": applies_edits}}
    start = {**INITIALIZE, "params": {"capabilities": capabilities}}
    path = project.root / "a.py"
    opened = about(path, "didOpen", text=project.loop("total = loss.item()"))
    actions = about(path, "codeAction", 2, range={"start": LINE_FIVE, "end": LINE_FIVE})
    _, (started, published, hovered, offered), _ = serve(start, opened, hover(path), actions)
    assert started["result"]["capabilities"]["codeActionProvider"] is applies_edits
    assert "version" not in published["params"]
    assert "relatedInformation" not in published["params"]["diagnostics"][0]
    contents = hovered["result"]["contents"]
    assert contents["kind"] == "plaintext" and "loss.item()" in contents["value"]
    assert "**" not in contents["value"] and "```" not in contents["value"]
    assert len(offered["result"]) == applies_edits
    for command in offered["result"]:
        assert set(command) == {"title", "command", "arguments"}
        execute = {"id": 1, "method": "workspace/executeCommand", "params": command}
        _, (_, request, _), _ = serve(start, execute)
        assert request["method"] == "workspace/applyEdit"
        assert "gpu-ok" in request["params"]["edit"]["changes"][path.as_uri()][0]["newText"]


def test_hover_says_what_explain_does_on_any_line_with_an_array(project, serve, gpuguard):
    text = project.loop("total = loss.item()")
    path = project.write("a.py", text)
    asked = [
        about(path, "hover", 10 + line, position={"line": line, "character": 14})
        for line in range(5)
    ]
    _, replies, _ = serve(INITIALIZE, about(path, "didOpen", text=text), *asked)
    shown = {reply["id"] - 9: reply["result"] for reply in replies if reply.get("id", 0) >= 10}
    assert shown[1] is None and shown[2] is None
    for line in (4, 5):
        explained = gpuguard("explain", f"a.py:{line}").stdout.splitlines()[1:]
        hovered = shown[line]["contents"]["value"].replace(f"{project.root}/", "")
        assert all(words in hovered for words in explained)


def test_outside_a_project_the_editors_folder_is_the_context(project, serve):
    project.write("train.py", "from a import helper\n" + project.loop("helper()"))
    text = "import torch\n\n\ndef helper():\n    torch.cuda.synchronize()\n"
    path = project.write("a.py", text)
    start = {**INITIALIZE, "params": {"capabilities": {}, "rootUri": project.root.as_uri()}}
    _, replies, _ = serve(start, about(path, "didOpen", text=text), hover(path))
    assert published_ranges(replies) == [(4, 4)]
    assert "train.py:6: calls `helper`" in json.dumps(replies[-1])
