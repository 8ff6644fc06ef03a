"""The status page in a real browser."""

import zipfile

import pytest

from browser import chromium, emulate
from harness import wait_until
from operated import drop, operating

MARKUP = "<img src=x onerror=document.title='run'>"


class Page:
    """Elements are looked up in the page itself, since it replaces them as it refreshes."""

    def __init__(self, driver):
        self.driver = driver

    def open(self, url):
        self.driver.get("about:blank")
        self.driver.get_log("browser")
        self.driver.get(url)

    def texts(self, selector):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())"
            ".map(e => e.innerText)", selector)

    def await_text(self, selector, text):
        wait_until(lambda: any(text in each for each in self.texts(selector)), f"{text} in {selector}")

    def click(self, selector, text):
        self.await_text(selector, text)
        self.driver.execute_script(
            "[...document.querySelectorAll(arguments[0])].find(e => e.innerText.includes(arguments[1])).click()",
            selector, text)

    def type(self, selector, text):
        self.driver.find_element("css selector", selector).send_keys(text)


@pytest.fixture(scope="module")
def page():
    with chromium() as driver:
        yield Page(driver)


def test_an_operators_morning(work, page):
    work.flow({"failed": {"move": "failed"}, "match": ["*.csv", "*.json"]}, read={"types": {"id": "integer"}},
              steps=[{"filter": "id > 1"}])
    work.write(f"in/{MARKUP}.csv", f"id\n1\n2\n{MARKUP}\n")
    work.write("in/broken.json", '[{"id":3}')
    work.write("in/notes.txt", "")
    page.driver.execute_cdp_cmd("Browser.setDownloadBehavior",
                                {"behavior": "allow", "downloadPath": str(work / "saved")})
    with operating(work) as run:
        page.open(run.url)
        page.await_text("#files tr", f"{MARKUP}.csv\tcompleted\t1\t1\t1")
        page.await_text("#files tr", "its name does not match")
        page.await_text("#diagram .step", "filter\n3")

        page.click("summary", MARKUP)
        page.await_text("#rejects pre", f"line 4: {MARKUP}")
        page.click("#rejects button", "Download")
        rejects = (work / "rejects" / f"{MARKUP}.csv.rejects.jsonl").read_text()
        wait_until(lambda: [path.read_text() for path in work.root.glob("saved/*.jsonl")] == [rejects], "the download")
        page.click("#rejects button", "Replay")
        page.await_text("#alerts", "0 delivered, 0 filtered, 1 rejected again")

        work.write("failed/broken.json", '[{"id":3}]')
        page.click("#files button", "Retry")
        page.await_text("#files tr", "broken.json\tcompleted")

        page.click("#pause", "Pause")
        page.await_text("#phase", "paused")
        drop(work, "late.csv", "id\n4\n")
        page.await_text("#tiles", "Files to read\n1")
        page.click("#pause", "Resume")
        page.type("#search", "LATE")
        wait_until(lambda: [row[:18] for row in page.texts("#files tr")] == ["late.csv\tcompleted"], "the search")

        assert page.driver.title == "test · millrace" and page.texts("img") == []
        assert page.driver.get_log("browser") == []
    page.await_text("#notice", "does not answer")
    assert [record["id"] for record in work.records()] == [2, 3, 4]


def test_an_archive_has_no_totals_and_is_retried_as_a_whole(work, page):
    work.flow()
    with zipfile.ZipFile(work.write("in/a.zip", ""), "w") as archive:
        archive.writestr("b.json", '[{"id":1},')
    with operating(work) as run:
        page.open(run.url)
        page.await_text("#files tr", "1 of its members failed")
        assert page.texts("#files [data-label=delivered]") == ["1", ""]
        assert page.texts("#files tr:last-child button") == page.texts("#files button") == ["Retry"]


def test_it_fits_a_narrow_screen_and_follows_the_colour_scheme(work, page):
    work.flow(steps=[{"filter": "true"}] * 6)
    work.write("in/" + "long" * 40 + ".csv", "id\n1\n")
    with operating(work) as run:
        page.open(run.url)
        page.await_text("#files tr", "completed")
        colours = set()
        for scheme in "light", "dark":
            emulate(page.driver, 360, scheme=scheme)
            assert page.driver.execute_script("return document.documentElement.scrollWidth") == 360
            colours.add(page.driver.execute_script("return getComputedStyle(document.body).backgroundColor"))
        emulate(page.driver, 1200)
    assert len(colours) == 2


def test_it_asks_for_the_token(work, page, monkeypatch):
    monkeypatch.setenv("MILLRACE_TOKEN", "0123456789abcdef")
    work.flow()
    with operating(work) as run:
        page.open(run.url)
        page.await_text("#login", "needs its token")
        page.type("#token", "0123456789abcdef\n")
        page.await_text("#phase", "running")
        assert page.texts("#login") == []
