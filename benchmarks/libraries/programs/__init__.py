"""Whole programs. `models` writes each once, over the layers that each library supplies."""
