"""docs/api.md is complete and true, and the manual's links lead somewhere."""

import re
from pathlib import Path

import pytest
from write_api import PATH, SECTIONS, page

import cyact

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def prose(path):
    return re.sub(r"```.*?```", "", path.read_text("utf-8"), flags=re.DOTALL)


def test_each_public_name_has_one_line():
    listed = re.findall(r"^\| \[`(\w+)`\]", PATH.read_text("utf-8"), re.MULTILINE)
    assert sorted(listed) == sorted(cyact.__all__), "see SECTIONS in tools/write_api.py"


def test_the_lines_are_the_docstrings_of_today():
    assert PATH.read_text("utf-8") == page(), "run python tools/write_api.py"


@pytest.mark.parametrize("heading", SECTIONS)
def test_a_function_is_on_the_page_that_it_links_to(heading):
    target, names = SECTIONS[heading]
    text = PATH.with_name(target).read_text("utf-8")
    functions = [name for name in names if not isinstance(getattr(cyact, name), type)]
    assert [name for name in functions if not re.search(rf"[`.]{name}\b", text)] == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_a_link_between_pages_finds_its_heading(path):
    for file, anchor in re.findall(r"\]\(([\w./-]+\.md)?(?:#([\w-]+))?\)", prose(path)):
        headings = re.findall(r"^#+ (.*)", prose(path.parent / (file or path.name)), re.MULTILINE)
        anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
        assert not anchor or anchor in anchors, f"{file}#{anchor}"
