"""Reading a claims file, and comparing results with it."""

import json

import jsonschema_rs
import msgspec
import pytest

from hermes_testkit.conformance.doubles.upstream import UpstreamReply
from hermes_testkit.conformance.suites.plugin.claims import ClaimedStep, filled, holds, pick, read_claims
from hermes_testkit.contracts import read_document
from lab import ROOT
from tests.conformance.suites.plugin.helpers import SAMPLES, invoke

FILES = [*sorted((ROOT / "examples" / "claims").glob("*.yaml")), SAMPLES / "sound.yaml"]
CALL = "{name: a, tool: t, expect: {ok: true}}"


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_file_fits_the_schema_and_reads_the_same_from_windows(path, tmp_path):
    jsonschema_rs.validate(json.loads(invoke("--claims-schema").output), read_document(path))
    (saved := tmp_path / "CLAIMS.YML").write_text(path.read_text(), "utf-8-sig", newline="\r\n")
    assert read_claims(saved) == read_claims(path)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "not a claims file"),
        ("tools: [a]", "`version: 1`"),
        ("version: 2", "version 2 is unknown"),
        ("version: 1\ntool: [a]", "unknown field `tool`"),
        ("version: 1\ncalls: [{name: a, tool: t, replies: [{status: 99}]}]", "$.calls[0].replies[0].status"),
        ("version: 1\ncalls: [{name: a, tool: t}]", "claims nothing"),
        (f"version: 1\ncalls: [{CALL}, {CALL}]", "used twice - at `$.calls[1].name`"),
        ("version: 1\nenv: {URL: '${upstrem}'}", "${upstrem} is none of: home, upstream - at `$.env`"),
        ("version: 1\nshim: 'def register(:'", "not Python"),
        ("version: 1\ncontext:", "at `$.context`"),
        ("version: 1\ntoolset: web", "at `$.toolset`"),
        ("version: 1\nevents: {file: ~/../x, expect: [{event: e}]}", "at `$.events.file`"),
        ("version: 1\nupstream: {replies: [{request: /jobs}]}", "$.upstream.replies[0].request"),
    ],
)
def test_a_wrong_file_is_refused_by_place(text, words, tmp_path):
    (path := tmp_path / "claims.yaml").write_text(text)
    result = invoke("anything", "--claims", path)
    assert result.exit_code == 2
    assert str(path) in result.output
    assert words in result.output


def test_a_whole_placeholder_keeps_its_type():
    assert filled({"a": ["${n}", "job ${n}"]}, {"n": 7}) == {"a": [7, "job 7"]}


def test_paths_reach_into_lists_and_tell_null_from_nothing():
    value = {"items": [{"id": None}]}
    assert pick(value, "items.0.id") is None
    assert pick(value, "items.1.id") is msgspec.UNSET


def test_only_unnamed_keys_are_left_aside():
    assert holds({"a": [{"b": 1, "c": 2}]}, {"a": [{"b": 1}]})
    assert not holds([1, 2], [1])
    assert not holds(0, False)
    assert not holds({}, {"a": None})


def test_placeholders_are_filled_in_the_replies_of_the_stub():
    step = ClaimedStep(tool="t", replies=[UpstreamReply(json={"next": "${upstream}/2"})])
    assert filled(step, {"upstream": "http://stub"}).replies[0].json == {"next": "http://stub/2"}
