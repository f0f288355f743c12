"""Lets threadpoolctl see and limit cyact's threads, without cyact importing it.

threadpoolctl has no entry point for plug-ins, so if it is not loaded yet, an import hook waits.
"""

import sys
from types import ModuleType
from typing import Any

import cyact

_WATCHED = "threadpoolctl"


def _register(threadpoolctl: Any) -> None:
    if not hasattr(threadpoolctl, "register"):  # It came in version 3.2.
        return

    class CyactController(threadpoolctl.LibController):
        user_api = internal_api = "cyact"
        filename_prefixes = ("cyact_pool",)

        def get_num_threads(self) -> int:
            return cyact.get_num_threads()

        def set_num_threads(self, num_threads: int) -> None:
            cyact.set_num_threads(max(1, num_threads))  # Others accept 0 and −1, so don't raise.

        def get_version(self) -> str:
            return cyact.config()["version"]

        def set_additional_attributes(self) -> None:
            pass  # Abstract before version 3.3.

    threadpoolctl.register(CyactController)


class _RegisteringLoader:
    """Stands in for the real loader until the module runs."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _register(module)


class _Finder:
    """Finds nothing itself. It stays installed, as other threads may be walking the list."""

    def find_spec(self, name: str, path: Any, target: ModuleType | None = None) -> Any:
        if name != _WATCHED:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target)
            if spec is not None:
                spec.loader = _RegisteringLoader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


if sys.modules.get(_WATCHED):
    _register(__import__(_WATCHED))  # This waits if another thread is still importing it.
else:
    sys.meta_path.insert(0, _Finder())
