"""cyact on several instruction sets in one process, so that they can share one truth."""

import importlib
import os
import shutil
import sys
from pathlib import Path
from types import ModuleType
from unittest import mock

import cyact


def load(isa: str, scratch: Path) -> ModuleType:
    """Imports a copy of cyact: the choice is made at import, and a binary loads only once."""
    shutil.copytree(Path(cyact.__file__).parent, scratch / isa / "cyact")
    with (
        mock.patch.dict(os.environ, CYACT_ISA=isa, CYACT_NUM_THREADS="1"),
        mock.patch.object(sys, "path", [str(scratch / isa), *sys.path]),
        mock.patch.dict(sys.modules),
    ):
        for name in [name for name in sys.modules if name.partition(".")[0] == "cyact"]:
            del sys.modules[name]
        return importlib.import_module("cyact")
