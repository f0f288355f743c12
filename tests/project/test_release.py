"""The README, as the release workflow gives it to PyPI."""

import re

import pytest
from link_readme import README, with_absolute_links

HOME = "https://example.org/someone/cyact"


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("[`out=`](docs/a.md#out)", f"[`out=`]({HOME}/blob/c0ffee/docs/a.md#out)"),
        ("![A\nplot](docs/a.png)", f"![A\nplot]({HOME}/raw/c0ffee/docs/a.png)"),
        ("[NumPy](https://numpy.org), [below](#limits)", None),
        ("`table[name](x)`", None),
        ("```python\nlayers[0](x)  # `x`\n```", None),
    ],
)
def test_only_relative_links_change(markdown, expected):
    assert with_absolute_links(markdown, HOME, "c0ffee") == (expected or markdown)


def test_pypi_renders_the_readme_with_no_relative_address():
    renderer = pytest.importorskip("readme_renderer.markdown")
    if not renderer.variants:  # twine installs it so.
        pytest.skip("needs readme_renderer[md]")
    html = renderer.render(with_absolute_links(README.read_text("utf-8"), HOME, "c0ffee"))
    addresses = re.findall(r'(?:href|src)="([^"#][^"]*)"', html)
    assert f"{HOME}/raw/c0ffee/docs/images/activations.png" in addresses
    assert [each for each in addresses if not each.startswith("https://")] == []
