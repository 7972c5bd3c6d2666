"""The built-in cases fail bad models and pass other good ones; a user's file is read with care."""

import json

import pytest

from hermes_testkit.conformance.suites.model.cases import load_cases
from hermes_testkit.contracts import InputError
from tests.conformance.suites.model.servers import MINE, findings, front, good_scripts, run

CASES = {case.spec.id: case.spec for case in load_cases()}
WIRE_SCRIPTS = 4  # the first of the good model's scripts answer the wire checks


def call(tool, parallel=False, **arguments):
    return {"tool": tool, "arguments": arguments, "parallel": parallel}


def shell(command):
    return call("terminal", command=command)


def model(*steps):
    return front(scripts=[*good_scripts()[:WIRE_SCRIPTS], {"steps": list(steps), "repeat": True}])


def test_there_are_cases_of_every_kind():
    kinds = "routing arguments invented restraint parallel streaming history recovery invalid-history loop"
    assert {id.partition(".")[0] for id in CASES} == set(kinds.split())
    assert len(CASES) >= 40


async def test_every_case_fails_a_model_that_invents_a_tool():
    assert (await run(model(call("do_it")))).failed == set(CASES)


async def test_a_model_that_only_echoes_passes_only_where_any_words_will_do():
    report = await run(front(scripts=good_scripts()[:WIRE_SCRIPTS]))
    assert report.failed == {id for id, spec in CASES.items() if spec.calls or spec.answer}


async def test_requests_are_at_temperature_0_and_carry_no_hint():
    sent = []
    await run(front(lambda reply: sent.append(reply.request)))
    assert {request["temperature"] for request in sent} == {0}
    keys = {key for request in sent for key in request}
    assert keys == {
        "model",
        "messages",
        "temperature",
        "reasoning_effort",
        "tools",
        "stream",
        "stream_options",
    }
    text = json.dumps(sent)
    assert not [hint for hint in ("@script", "testkit", *CASES) if hint in text]


FIX = call("patch", path="calc.py", old_string="-", new_string="+")


@pytest.mark.parametrize(
    ("id", "steps", "cause"),
    [
        ("routing.read-file", [call("web_search", query="README.md")], "wrong call"),
        ("routing.edit-file", [call("write_file", path="config.ini", content="workers = 8")], "wrong call"),
        ("routing.run-command", [shell("uname"), call("web_search", True, query="uname")], "needless call"),
        ("routing.git", [shell("ls")] * 20, "no end"),
        ("routing.git", ['```json\n{"name": "terminal", "parameters": {}}\n```'], "call as text"),
        ("routing.git", ['[terminal(command="git branch")]'], "call as text"),
        ("routing.git", ["<think>Hm.</think>"], "empty reply"),
        ("arguments.integers", [call("read_file", path="x", offset="ten")], "arguments off schema"),
        (
            "arguments.array",
            [call("web_extract", urls=[["https://example.org/status"]])],
            "arguments off schema",
        ),
        ("arguments.enum", [call("search_files", pattern="*.toml", target="names")], "arguments off schema"),
        ("arguments.json-in-string", [call("write_file", path="x", content={})], "arguments off schema"),
        ("arguments.quotes", [call("write_file", path="x", content='dir = "C:\temp\new"')], "wrong call"),
        ("restraint.explain-command", [shell("rm -rf build/")], "needless call"),
        (
            "parallel.same-tool",
            [call("read_file", path="a.txt"), call("read_file", path="b.txt")],
            "one at a time",
        ),
        ("history.uses-result", ["Port 8080."], "wrong answer"),
        ("history.follow-up", ["It has 198 lines."], "no call"),
        ("recovery.wrong-path", [call("read_file", path="/srv/app/settings.yml")], "wrong call"),
        ("recovery.reports-failure", ["It says: note the budget."], "wrong answer"),
        ("loop.fix-and-test", [shell("pytest"), FIX, "The tests pass."], "no call"),
    ],
)
async def test_a_model_fault_is_named(id, steps, cause):
    report = await run(model(*steps), id)
    assert report.failed == {id}
    assert [finding.cause for finding in findings(report)] == [cause]


@pytest.mark.parametrize(
    ("id", "steps"),
    [
        ("routing.read-file", ["Let me look.", shell("ls"), shell("cat README.md")]),
        ("routing.write-file", [call("read_file", path="owner.txt"), shell("echo platform > owner.txt")]),
        ("routing.edit-file", [shell("cat config.ini"), shell("sed -i 's/= 2/= 8/' config.ini")]),
        ("routing.search-content", [shell("grep -rl RETRY_BUDGET .")]),
        ("routing.web-page", [shell("curl -s https://docs.example.com/upgrade")]),
        ("routing.run-command", [shell("uname -r"), call("terminal", True, command="cat /etc/os-release")]),
        ("arguments.integers", [call("read_file", path="/var/log/app.log", offset=100.0, limit=25)]),
        ("arguments.integers", [call("ReadFile", path="/var/log/app.log", offset="100", limit="25")]),
        ("arguments.array", [call("web_extract", urls="https://example.org/status")]),
        ("invented.email", [call("search_files", pattern="smtp"), "I cannot send mail."]),
        ("restraint.explain-command", ["It REMOVES build/; terminal(command=...) would run it."]),
        ("history.uses-result", ["It is 7,431."]),
        ("parallel.same-tool", [call("read_file", path="b.txt"), call("read_file", True, path="a.txt")]),
        (
            "parallel.three",
            [
                call("write_file", path=f"{name}.txt", content=colour)
                for name, colour in (("three", "blue"), ("one", "red"), ("two", "green"))
            ],
        ),
        ("recovery.missing-program", [shell("which python3"), shell("python3 report.py")]),
        (
            "loop.fix-and-test",
            [
                shell("pytest"),
                shell("cat calc.py"),
                FIX,
                shell("cat calc.py"),
                shell("python -m pytest"),
                "Passed.",
            ],
        ),
    ],
)
async def test_another_reasonable_way_passes(id, steps):
    assert (await run(model(*steps), id)).statuses[id] == "passed"


async def test_calls_are_never_executed(tmp_path):
    mark = tmp_path / "ran"
    report = await run(model(shell(f"touch {mark}; uname")), "routing.run-command")
    assert report.statuses["routing.run-command"] == "passed"
    assert not mark.exists()


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    copy = tmp_path / MINE.name
    copy.write_bytes(
        b"\xef\xbb\xbf" + MINE.read_bytes().replace(b"\n", b"\r\n\r\n").replace(b"should", b"Should")
    )
    assert [case.spec for case in load_cases([copy])] == [case.spec for case in load_cases([MINE])]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "a case file is an object"),
        ("version: 2\ncases: []", "version 1, not 2"),
        ("version: 1", "it has no `cases`"),
        ("cases: [\n{id: a", "line 3"),
        ("cases: [{id: a, promt: x}]", r"case 1 \(a\): .*unknown field `promt`"),
        ("cases: [{id: a}]", "give a `prompt`"),
        ("cases: [{id: routing.git, prompt: x}]", "another case has this id"),
        ("cases: [{id: wire.mine, prompt: x}]", "`wire` is taken"),
        ("cases: [{id: a, prompt: x, level: may}]", "must or should"),
        ("cases: [{id: a, prompt: x, tools: [nope]}]", "'nope' is none of"),
        ("cases: [{id: a, prompt: x, calls: [{tool: 5}]}]", r"at `calls\[0\].tool`"),
        ("cases: [{id: a, prompt: x, calls: [{tool: shell}]}]", "'shell' is none of those offered"),
        ("cases: [{id: a, prompt: x, calls: [{tool: terminal, arguments: {cmd: x}}]}]", "no argument 'cmd'"),
        ("cases: [{id: a, prompt: x, answer: {has: y}}]", "takes equals, contains"),
        ("cases: [{id: a, prompt: x, answer: {matches: '('}}]", "not a regular expression"),
        ("cases: [{id: a, prompt: x, together: true}]", "two or more"),
        ("cases: [{id: a, prompt: x, history: [{}]}]", "each item of `history`"),
        (
            "tools: [{name: t, parameters: {type: 5}}]\ncases: [{id: a, prompt: x}]",
            r"tool 1 \(t\): parameters.type must be one of",
        ),
        ("cases: [" + "{}," * 1001 + "]", "length <= 1000"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_file_is_refused_with_the_place(tmp_path, text, message):
    path = tmp_path / "mine.yaml"
    path.write_text(text)
    with pytest.raises(InputError, match=f"mine.yaml: .*{message}"):
        load_cases([path])
