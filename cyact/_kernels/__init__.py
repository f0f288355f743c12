"""The inner loops. Each .pyx here is compiled into every instruction set's package."""
