"""The pages in Chromium, on hostile text and on the published reports of real servers."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from hermes_testkit.reports import Leftover, read_report, write_report
from hermes_testkit.reports.site import report_files, write_site
from lab import ROOT
from tests.reports.samples import check, hostile, report

PUBLISHED = ROOT / "reports/published"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser
        browser.close()


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a report's page, or a file. `page.noise` is what it logged or loaded."""

    def visit(what, suffix="", **options):
        file = write_report(what, tmp_path)[1] if hasattr(what, "verdict") else what
        page, address = browser.new_page(**options), file.as_uri()
        page.noise = []
        page.on("console", lambda message: page.noise.append(message.text))
        page.on("pageerror", lambda error: page.noise.append(error.message))
        page.on("request", lambda request: request.url.startswith(address) or page.noise.append(request.url))
        page.goto(address + suffix)
        return page

    yield visit
    for context in browser.contexts:
        context.close()


@pytest.fixture(scope="module")
def hermes():
    return read_report(PUBLISHED / "hermes-0.21.4.json")


def test_hostile_text_stays_text_even_without_the_content_policy(visit):
    for page in (visit(hostile()), visit(hostile(), bypass_csp=True)):
        assert (page.evaluate("window.hit"), page.locator("img").count(), page.noise) == (None, 0, [])
        assert "<script>window.hit=1</script>" in page.inner_text("h1")


@pytest.mark.parametrize("name", ["hermes-0.21.4", "edith-0.4.0"])
def test_the_worst_problems_are_on_the_first_screen(visit, name):
    page = visit(read_report(PUBLISHED / f"{name}.json"), viewport={"width": 1280, "height": 800})
    expect(page.locator(".worst li").last).to_be_in_viewport()
    assert page.inner_text(".worst .tag") == "security"
    assert page.locator(".map .failing").count() < page.locator(".map .cell").count() / 2
    dead = "[...document.links].map(a => a.hash.slice(1)).filter(id => !document.getElementById(id))"
    assert (page.evaluate(dead), page.noise) == ([], [])


def test_search_and_filters_live_in_the_address_and_survive_back(visit, hermes):
    page = visit(hermes)
    cells, rows = page.locator(".map .cell:visible"), page.locator(".problem:visible")
    every = rows.count()
    assert cells.count() == 219
    page.select_option("[name=impact]", "security")
    page.locator("[name=q]").press_sequentially("consent")
    assert (page.url.partition("?")[2], rows.count()) == ("q=consent&impact=security", 1)
    page.click(".problem:visible > summary")
    page.click(".problem:visible h3 a")
    expect(page.locator("#check-native\\.approval\\.fail-closed dl")).to_be_in_viewport()
    page.go_back()
    page.reload()
    assert (page.input_value("[name=q]"), rows.count()) == ("consent", 1)
    page.go_back()
    expect(page.locator("[name=q]")).to_have_value("")
    page.go_back()
    expect(rows).to_have_count(every)
    page.click(".totals >> text=should")
    expect(page.locator("[name=level]")).to_have_value("should")
    assert 0 < rows.count() < every


def test_an_address_opens_its_entry_even_if_the_filters_hide_it(visit, hermes):
    page = visit(hermes, "?q=nothing-has-this#method-profiles.list")
    entry = page.locator("#method-profiles\\.list")
    expect(entry).to_be_in_viewport()
    for words in ("It succeeded.", "Replies do not fit their schemas.", "native.result.schema"):
        assert words in entry.inner_text()


def test_a_command_is_copied(visit):
    failed = check("a.b", "failed", ["getPool"], repeat="hermes-testkit check")
    page = visit(report(failed), permissions=["clipboard-read", "clipboard-write"])
    page.click(".copyable button")
    expect(page.locator(".copyable button")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == "hermes-testkit report repeat 'a.b[getPool]'"


def test_a_stale_known_failure_is_no_green_page_and_leftovers_take_a_few_lines(visit):
    left = [Leftover("instance", str(number), "it stays") for number in range(400)]
    page = visit(report(check("a.b"), stale_failures=["a.b"], leftovers=left))
    expect(page.locator("header")).to_have_css("background-color", "rgb(255, 235, 233)")
    assert page.locator("#leftovers").bounding_box()["height"] < 150


def test_it_reads_on_a_phone_in_the_dark_without_scripts_and_in_print(visit):
    phone = visit(hostile(), viewport={"width": 360, "height": 700}, color_scheme="dark")
    background = "getComputedStyle(document.body).backgroundColor"
    assert phone.evaluate("document.documentElement.scrollWidth") == 360
    assert phone.evaluate(background) == "rgb(13, 17, 23)"
    phone.emulate_media(media="print")
    assert (phone.evaluate(background), phone.is_visible("#filter")) == ("rgb(255, 255, 255)", False)
    plain = visit(hostile(), java_script_enabled=False)
    parts = ("#not-verified li", "article dd", "#filter")
    assert [plain.locator(part).first.is_visible() for part in parts] == [True, True, False]


def test_the_site_has_the_verifications_side_by_side_and_whole_addresses_in_its_snippets(visit, tmp_path):
    write_site(report_files(PUBLISHED), tmp_path, "Reports")
    page = visit(tmp_path / "index.html", viewport={"width": 1280, "height": 800})
    cards = page.locator(".cards", has_text="Kubernetes").first.locator(".card")
    assert (cards.count(), len({card.bounding_box()["y"] for card in cards.all()})) == (4, 1)
    assert f"]({tmp_path.as_uri()}/" in page.text_content(".badges .command")
    page.set_viewport_size({"width": 390, "height": 800})
    assert (page.evaluate("document.documentElement.scrollWidth"), page.noise) == (390, [])
