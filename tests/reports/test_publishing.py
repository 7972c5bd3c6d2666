import pytest

from hermes_testkit.reports import Leftover, read_report, write_report
from hermes_testkit.reports.files import FORMATS, render
from hermes_testkit.reports.publishing import Publisher
from tests.reports.samples import check, report, run


def published(text, *more, owners=(), **fields):
    made = report(check("a.b", "failed", text=text, **fields), *more, owners=owners)
    return Publisher().publish(made).checks[0].findings[0]


def everywhere(name):
    text = f"cannot reach {name}: refused"
    repeat = f"hermes-testkit check --runtime container={name}/x --base-image {name}/y:1"
    failed = check("a.b", "failed", text=text, cause=text, repeat=repeat, exchange={name: [f"a\\n{name}"]})
    options = {"runtimes": {"container": f"{name}/x"}, "base_image": f"{name}/y:1"}
    made = report(failed, check("c.d", "blocked", text=text), options=options, stopped=text)
    made.target.notes, made.target.components = [text], {"image": name}
    made.target.capabilities, made.leftovers = {"region": name}, [Leftover("pool", name, text)]
    return made


@pytest.mark.parametrize(
    "name",
    [
        "registry.corp.example.io",
        "pgmaster",
        "db-prod-3",
        "billing_db_1",
        "auth.model.cloud",
        "gateway.default",
        "ip-10-1-2-3",
        "10.1.2.3",
        "fd12:3456:789a::1",
        "2001:470::25",
        "2001:470:1:2:3:4:5:6",
        "::ffff:10.1.2.3",
        "02:42:10:11:00:02",
        "münchen",
        "123456789012",
    ],
)
def test_no_unknown_name_is_published_from_any_field(name):
    made = everywhere(name)
    assert name not in "".join(render(Publisher().publish(made), FORMATS).values())
    assert name in render(Publisher(keep_hosts=True).publish(made), ["markdown"])["report.md"]


def test_a_hidden_name_has_one_alias_and_the_sentence_stays():
    finding = published("pgmaster refused; no route to [fd12::7]:5432 or pgmaster")
    assert finding.observed == "name-1 refused; no route to [host-1.invalid]:5432 or name-1"


@pytest.mark.parametrize(
    "text",
    [
        "503 Service Unavailable after 1.5 s, at 2027-01-04T16:38:16Z",
        "result.sessions.0.id is required; session.create gave error -32602",
        "POST http://127.0.0.1:8080/v1/instances/{instanceId} with Idempotency-Key, Hermes 0.21.4",
        "ConnectionRefusedError: [Errno 111] Connection refused on [::1]:80",
    ],
)
def test_what_is_known_stays_readable(text):
    assert published(text).observed == text


def test_owners_named_like_our_words_change_no_check_id():
    finding = published(
        'the runtime of the default profile; ownerId=runtime {"tenantId": "default"}',
        check("runtime.stopped"),
        owners=["default/runtime"],
        fix="check --owner default/runtime --runtime process=hermes --only runtime.stopped",
        exchange={"runtime": {"subjectId": "runtime", "profile": "default"}},
    )
    assert finding.fix == "check --owner tenant-1/subject-1 --runtime process=hermes --only runtime.stopped"
    assert (
        finding.observed == 'the runtime of the default profile; ownerId=subject-1 {"tenantId": "tenant-1"}'
    )
    assert finding.exchange == {"runtime": {"subjectId": "subject-1", "profile": "default"}}


@pytest.mark.parametrize("options", [[], ["--keep-hosts"]])
def test_a_site_from_a_public_copy_keeps_its_name_and_hides_its_hosts(tmp_path, options):
    write_report(everywhere("pgmaster"), tmp_path / "run")
    run(tmp_path / "run", "--format", "json", "--name", "Zurich-2", "--out", tmp_path / "runs", *options)
    assert read_report(tmp_path / "runs/public.json").public == (not options)
    run("site", tmp_path / "runs", "--out", tmp_path / "site")
    pages = "".join(file.read_text("utf-8") for file in (tmp_path / "site").rglob("*.html"))
    assert ("Zurich-2" in pages, "pgmaster" in pages) == (True, False)
