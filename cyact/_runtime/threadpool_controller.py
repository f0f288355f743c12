"""Lets threadpoolctl see and limit cyact's threads. It has no entry point for plug-ins."""

from contextlib import suppress

from cyact._runtime import settings


def register() -> None:
    """Register with threadpoolctl, if version 3.2 or later is installed."""
    with suppress(ImportError):
        from threadpoolctl import LibController
        from threadpoolctl import register as add_controller

        class CyactController(LibController):
            user_api = internal_api = "cyact"
            filename_prefixes = ("cyact_pool",)

            def get_num_threads(self) -> int:
                return settings.get_num_threads()

            def set_num_threads(self, num_threads: int) -> None:
                settings.set_num_threads(max(1, num_threads))  # Other libraries accept 0 and −1.

            def get_version(self) -> str:
                return settings.VERSION

            def set_additional_attributes(self) -> None:
                pass  # Abstract before version 3.3.

        add_controller(CyactController)
