"""Entry points: they check arguments, release the GIL, and share the loops among threads."""
