"""Inner loops: one source, compiled for each instruction set."""
