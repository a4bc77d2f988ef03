"""The written site, in a real browser. Quick tests use one lesson; slow ones build them all."""

import re
import shutil
from xml.etree import ElementTree

import pytest
from browser_support import PHONE, browser, visit  # noqa: F401

import conjugant as cj
from conjugant.reports.lessons.site import LESSONS

# ruff: noqa: F811
ALL_DECODE = "Promise.all([...document.images].map(image => image.decode()))"
# Firefox gives inline formulas no client width, so they are measured against their card.
CUT_OFF = """[...document.querySelectorAll(".formulas, .card math")]
    .filter(box => box.scrollWidth > (box.clientWidth || box.closest(".card").clientWidth) + 1)
    .map(box => box.textContent)"""


@pytest.fixture(scope="module")
def small_site(tmp_path_factory):
    return cj.lessons.build(tmp_path_factory.mktemp("small"), only=[1]).parent


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return cj.lessons.build(tmp_path_factory.mktemp("whole"), processes=2).parent


def page_of(folder, number):
    return folder / f"{number:02}-{LESSONS[number].name}.html"


def drive_sliders(tab, lesson):
    """Walk every slider from end to end with the keyboard: each step must show a new picture."""
    for exhibit in lesson.exhibits:
        figure = tab.page.locator(f"#{exhibit.name}")
        for slider in exhibit.sliders:
            control, pictures = figure.get_by_label(slider.label), set()
            for text, key in zip(slider.texts, ["Home"] + ["ArrowRight"] * 99, strict=False):
                control.press(key)
                assert control.get_attribute("aria-valuetext") == text
                pictures.add(figure.locator("img").last.get_attribute("src"))
            assert len(pictures) == len(slider.values)
        if exhibit.sliders:
            last = {slider.keyword: slider.values[-1] for slider in exhibit.sliders}
            assert figure.locator(".reading").inner_text() == exhibit.plot(**last).get_label()


def test_a_lesson_works_offline_from_the_keyboard(small_site, visit):
    tab = visit(small_site / "index.html")
    tab.page.keyboard.press("Tab")
    with tab.page.expect_navigation():
        tab.page.keyboard.press("Enter")
    assert tab.page.inner_text("h1") == "Least squares"
    before = tab.page.locator("#springs .panels").screenshot()
    drive_sliders(tab, LESSONS[1])
    assert tab.page.locator("#springs .panels").screenshot() != before
    answer = tab.page.locator(".exercise details p")
    assert answer.is_hidden()
    tab.page.locator(".exercise summary").press("Enter")
    assert answer.is_visible()
    tab.assert_clean()


def test_a_handout_keeps_figures_and_drops_sliders_and_closed_answers(small_site, visit):
    tab = visit(page_of(small_site, 1), java_script_enabled=False)
    tab.page.emulate_media(media="print")
    assert tab.page.locator("#springs img").first.is_visible()
    for hidden in ("#springs input", ".masthead", ".exercise details p"):
        assert tab.page.locator(hidden).is_hidden()


def test_a_focused_slider_brings_its_figure_into_view(small_site, visit):
    page = visit(page_of(small_site, 1), size=(1280, 650)).page
    page.locator(".masthead a").last.focus()
    page.keyboard.press("Tab")
    assert page.locator("#springs input:focus").count() == 1
    for part in ("input", ".panels", ".reading"):
        box = page.locator(f"#springs {part}").bounding_box()
        assert 0 <= box["y"] <= 650 - box["height"]


def test_the_contents_list_every_lesson_in_the_folder_and_no_other(small_site, tmp_path):
    folder = shutil.copytree(small_site, tmp_path / "site")

    def linked(page):
        return set(re.findall(r'href="(\d\d)-', page.read_text(encoding="utf-8")))

    front = cj.lessons.build(folder, only=[3])
    assert linked(front) == linked(page_of(folder, 3)) == {"01", "03"}
    page_of(folder, 1).unlink()
    assert linked(cj.lessons.build(folder, only=[3])) == {"03"}


def test_a_page_of_the_users_own_is_never_overwritten(tmp_path):
    (tmp_path / "index.html").write_text("my course")
    started = []
    with pytest.raises(cj.InputError, match="will not be overwritten"):
        cj.lessons.build(tmp_path, progress=started.append)
    assert not started
    assert (tmp_path / "index.html").read_text() == "my course"


@pytest.mark.parametrize("only", [[], [0], [len(LESSONS) + 1], ["1"]])
def test_unknown_lessons_are_refused(only, tmp_path):
    with pytest.raises(cj.InputError, match=f"from 1 to {len(LESSONS)}"):
        cj.lessons.build(tmp_path, only=only)


@pytest.mark.slow
def test_several_processes_write_the_same_files(tmp_path):
    def written(processes):
        folder = cj.lessons.build(
            tmp_path / str(processes), only=[1, 3], processes=processes
        ).parent
        files = (*folder.glob("*.html"), *folder.glob("figures/*"))
        return {path.name: path.read_bytes() for path in files}

    assert written(2) == written(1)


@pytest.mark.slow
def test_pages_are_small_and_every_link_leads_to_a_file(site):
    pages = sorted(site.glob("*.html"))
    assert len(pages) == len(LESSONS) + 1
    linked = set()
    for page in pages:
        assert page.stat().st_size < 3e6, page.name
        linked |= set(re.findall(r'<a [^>]*href="([^"]*)"', page.read_text(encoding="utf-8")))
    others = (*site.glob("figures/*"), *site.glob("exercises/*"))
    written = {path.relative_to(site).as_posix() for path in (*pages, *others)}
    assert linked == written
    for exhibit in (each for lesson in LESSONS.values() for each in lesson.exhibits):
        assert (site / f"figures/{exhibit.name}.png").read_bytes().startswith(b"\x89PNG")
        assert ElementTree.parse(site / f"figures/{exhibit.name}.svg").getroot().tag.endswith("svg")


@pytest.mark.slow
@pytest.mark.parametrize("number", LESSONS)
def test_every_lesson_is_whole_and_its_sliders_work(site, visit, number):
    lesson, tab = LESSONS[number], visit(page_of(site, number))
    page = tab.page
    assert page.inner_text(".question") == lesson.question
    assert page.locator("pre").first.inner_text().strip() == lesson.snippet.strip()
    assert page.inner_text(".printed") == lesson.printed()
    assert page.locator("figure").count() == len(lesson.exhibits)
    assert page.locator(".formulas math").count() > 0
    assert page.locator(".exercise details p").is_hidden()
    assert not re.search(r"[$\\]|\bnan\b", page.inner_text("article"))
    assert page.locator('img:not([alt]), img[alt=""]').count() == 0
    drive_sliders(tab, lesson)
    page.evaluate(ALL_DECODE)
    assert not tab.overflows()

    page.set_viewport_size({"width": PHONE[0], "height": PHONE[1]})
    assert not tab.overflows()
    assert page.evaluate(CUT_OFF) == []
    tab.assert_clean()


@pytest.mark.slow
def test_the_front_page_fits_a_phone(site, visit):
    tab = visit(site / "index.html", size=PHONE)
    assert tab.page.locator("li h2").all_inner_texts() == [each.title for each in LESSONS.values()]
    tab.page.evaluate(ALL_DECODE)
    assert not tab.overflows()
    tab.assert_clean()
