"""Points README.md's relative links and images at a GitHub repository, since PyPI has no files.

python tools/link_readme.py https://github.com/OWNER/NAME COMMIT
"""

import re
import sys
from pathlib import Path

README = Path(__file__).parent.parent / "README.md"
# Code is matched too, so that what looks like a link inside it is passed over.
CODE_OR_LINK = re.compile(
    r"(?P<ticks>`+).*?(?P=ticks)|(?P<text>!?\[[^\[\]]*\])\((?!#|\w+:)(?P<path>[^)]+)\)", re.DOTALL
)


def with_absolute_links(markdown: str, repository: str, commit: str) -> str:
    def absolute(match: re.Match[str]) -> str:
        if match["ticks"]:
            return match[0]
        view = "raw" if match["text"].startswith("!") else "blob"
        return f"{match['text']}({repository}/{view}/{commit}/{match['path']})"

    return CODE_OR_LINK.sub(absolute, markdown)


if __name__ == "__main__":
    repository, commit = sys.argv[1:]
    linked = with_absolute_links(README.read_text("utf-8"), repository, commit)
    README.write_text(linked, "utf-8", newline="\n")
