import shutil

import pytest
from playwright.sync_api import sync_playwright

from hermes_testkit.reports import write_report
from tests.reports.samples import hostile


@pytest.fixture
def visit(tmp_path):
    address = write_report(hostile(), tmp_path)[1].as_uri()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

        def visit(**options):
            page = browser.new_page(**options)
            page.noise = []
            page.on("console", lambda message: page.noise.append(message.text))
            page.on("request", lambda request: request.url == address or page.noise.append(request.url))
            page.goto(address)
            return page

        yield visit
        browser.close()


def test_hostile_text_stays_text_even_without_the_content_policy(visit):
    for page in (visit(), visit(bypass_csp=True)):
        assert (page.evaluate("window.hit"), page.locator("img").count(), page.noise) == (None, 0, [])
        assert "<script>window.hit=1</script>" in page.inner_text("h1")


def test_search_and_filters_narrow_the_page(visit):
    page = visit()
    assert page.locator(".map .cell").count() == 72 + 219
    page.fill("[name=text]", "getpool")
    assert page.locator(".map .cell:visible").all_inner_texts() == ["getPool"]
    page.fill("[name=text]", "")
    page.select_option("[name=status]", "blocked")
    assert (
        page.locator(".row:visible summary > code").all_inner_texts(),
        page.locator("article:visible").count(),
    ) == (["b.gap"], 0)


def test_it_reads_on_a_phone_in_the_dark_without_scripts_and_in_print(visit):
    phone = visit(viewport={"width": 360, "height": 700}, color_scheme="dark")
    background = "getComputedStyle(document.body).backgroundColor"
    assert (phone.evaluate("document.documentElement.scrollWidth"), phone.evaluate(background)) == (
        360,
        "rgb(13, 17, 23)",
    )
    phone.emulate_media(media="print")
    assert (phone.evaluate(background), phone.is_visible("#filter")) == ("rgb(255, 255, 255)", False)
    plain = visit(java_script_enabled=False)
    assert [
        plain.locator(part).first.is_visible() for part in ("#not-verified li", "article dd", "#filter")
    ] == [True, True, False]
