import re

import pytest

from hermes_testkit.contracts import InputError
from hermes_testkit.reports import write_report
from tests.reports.samples import check, report, run

ALL = [f"--format={name}" for name in ("html", "markdown", "junit", "badges", "json")]
RENDERINGS = ["report.html", "report.md", "junit.xml", "public.json", "badge-verdict.svg"]


@pytest.fixture
def source(tmp_path):
    write_report(report(check("a.b", "failed"), name="https://edith.acme.io"), tmp_path / "in")
    return tmp_path / "in"


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("name", RENDERINGS)
@pytest.mark.parametrize("edited", [False, True])
def test_rendering_spares_foreign_and_edited_files(source, tmp_path, name, edited):
    (out := tmp_path / "out").mkdir()
    if edited:
        run(source, "--out", out, *ALL)
    with (out / name).open("a") as file:
        file.write("mine")
    before = contents(out)
    result = run(source, "--out", out, "--name", "other", *ALL)
    assert (result.exit_code, contents(out)) == (2, before)
    assert f"{name} was {'edited' if edited else 'not written'}" in result.output


def test_a_run_spares_a_foreign_file(tmp_path):
    (tmp_path / "junit.xml").write_text("<testsuites/>")
    with pytest.raises(InputError, match="not written by hermes-testkit"):
        write_report(report(check("a.b")), tmp_path)
    assert contents(tmp_path) == {"junit.xml": b"<testsuites/>"}


def without_checksum(content):
    return re.sub(rb',\n "checksum": .*|\n<!-- hermes-testkit sha256.*\n', b"", content)


@pytest.mark.parametrize("saved", [bytes, without_checksum, lambda content: content.replace(b"\n", b"\r\n")])
@pytest.mark.parametrize("command", [["render", *ALL], ["site"]])
def test_our_own_output_is_replaced(source, tmp_path, saved, command):
    run(*command, source, "--out", out := tmp_path / "out")
    first = contents(out)
    for name, content in first.items():
        (out / name).write_bytes(saved(content))
    assert (run(*command, source, "--out", out).exit_code, contents(out)) == (0, first)


def test_a_site_spares_a_foreign_index(source, tmp_path):
    (out := tmp_path / "site").mkdir()
    (out / "index.html").write_text("mine")
    assert (run("site", source, "--out", out).exit_code, contents(out)) == (2, {"index.html": b"mine"})


@pytest.mark.parametrize("saved", [bytes, without_checksum])
def test_a_site_built_again_keeps_no_old_page(source, tmp_path, saved):
    run("site", source, "--out", out := tmp_path / "site", "--keep-hosts")
    for name, content in contents(out).items():
        (out / name).write_bytes(saved(content))
    (out / "blog/2027").mkdir(parents=True)
    (out / "blog/2027/a-post.html").write_text("mine")
    assert run("site", source, "--out", out).exit_code == 0
    assert "acme" not in str([contents(out), *out.rglob("*")]).replace(str(out), "")
    assert (out / "blog/2027/a-post.html").read_text() == "mine"


def test_an_old_page_that_was_edited_stops_the_build(source, tmp_path):
    run("site", source, "--out", out := tmp_path / "site", "--keep-hosts")
    (page,) = out.glob("*/*/*.html")
    page.write_bytes(page.read_bytes() + b"mine")
    before = contents(out)
    result = run("site", source, "--out", out)
    assert (result.exit_code, page.name in result.output, contents(out)) == (2, True, before)
