"""The wrapper: signatures, defaults and docstrings. It does no arithmetic on elements."""
