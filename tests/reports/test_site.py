"""The site: what it says of each target, and that its addresses last."""

import html
import re

import pytest

from hermes_testkit.reports import read_report, write_report
from tests.reports.samples import check, report, run


@pytest.fixture
def build(tmp_path_factory):
    """Builds a site from reports, and gives its files by address."""

    def build(*reports, public_copies=False):
        folder = tmp_path_factory.mktemp("site")
        for number, made in enumerate(reports):
            write_report(made, run_folder := folder / f"{'private' if public_copies else 'in'}/{number}")
            if public_copies:
                run(run_folder, "--format", "json", "--out", folder / f"in/{number}")
        result = run("site", folder / "in", "--out", site := folder / "site")
        assert result.exit_code == 0, result.output
        return {str(file.relative_to(site)): file.read_text("utf-8") for file in site.rglob("*.*")}

    return build


def text(page):
    return " ".join(html.unescape(re.sub("(?s)<(style|script|svg).*?</\\1>|<.*?>", " ", page)).split())


@pytest.mark.parametrize("public_copies", [False, True])
@pytest.mark.parametrize("names", [("https://one.acme.io", "https://two.acme.io"), ("Stage A", "stage-a")])
def test_no_address_changes_when_runs_come_and_go(build, names, public_copies):
    bad, good = (
        report(check("a.b", "failed"), name=names[0], day=2),
        report(check("a.b"), name=names[1], day=3),
    )
    earlier = report(check("a.b", "blocked"), name=names[1], day=1)
    everything = build(earlier, bad, good, public_copies=public_copies)
    for alone in (bad, good):
        files = build(alone)
        del files["index.html"]
        assert len(files) == 5 and files.items() <= everything.items()
    assert "acme" not in "".join([*everything, *everything.values()])


@pytest.mark.parametrize(
    "narrowed", [{"options": {"only": ["a"]}}, {"shard": (1, 2)}, {"stopped": "it died"}]
)
def test_a_narrowed_run_is_never_the_verdict(build, narrowed):
    whole, part = report(check("a.b", "failed")), report(check("a.b"), day=2, **narrowed)
    badge = "target/control-plane/badge-verdict.svg"
    site = build(whole, part)
    assert "hermes-testkit: nonconformant" in site[badge]
    assert "Control plane nonconformant 2027-01-01" in text(site["index.html"])
    assert "hermes-testkit: no verdict" in build(part)[badge]


def test_a_card_says_what_regressed_and_what_was_fixed_and_keeps_earlier_failures(build):
    before = report(check("a.mended", "failed"), check("b.broke"))
    index = build(before, report(check("a.mended"), check("b.broke", "failed"), day=2))["index.html"]
    assert "regressed b.broke fixed a.mended 2 runs" in text(index)
    assert ("failed: a.mended" in index, index.count('<rect class="')) == (True, 2)


def test_targets_are_grouped_by_kind_and_every_link_and_snippet_leads_to_a_file(build):
    places = ["plugin", "postgres", "../../x", "docker", "gateway", "control-plane", "kubernetes", "process"]
    site = build(*(report(check("a.b", "failed"), environment=place) for place in places))
    index = site["index.html"]
    assert re.findall("<h[24]>(.*?)</", index) == [
        *("Deployments", "Control plane", "Process", "Docker", "Kubernetes", "PostgreSQL"),
        *("Gateways", "target", "Plugins", "target", "Other", "target, ../../x", "Key"),
    ]
    links = re.findall(r'href="([^"]+)"', index) + re.findall(r"\]\(([^)]+)\)", text(index))
    assert len(links) > 50
    for page, _, anchor in (link.partition("#") for link in links):
        assert not anchor or f'id="{anchor}"' in site[page or "index.html"]
        assert (page or "index.html") in site and ".." not in page


def test_the_published_reports_make_a_site(pytestconfig, tmp_path):
    folder = pytestconfig.rootpath / "reports/published"
    assert run("site", folder, "--out", tmp_path).exit_code == 0
    environments = {read_report(file).target.environment for file in folder.glob("*.json")}
    assert environments >= {
        "control-plane",
        "gateway",
        "process",
        "docker",
        "kubernetes",
        "postgres",
        "model",
        "plugin",
    }


def test_a_card_tells_the_checks_that_failed_from_those_that_did_not_run(build):
    made = report(check("a"), check("b", "excluded"), check("c", "excluded"), check("d", "failed"))
    assert "1 of 4 checks passed 1 failed, 2 excluded" in text(build(made)["index.html"])
