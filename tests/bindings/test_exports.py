"""What modules built against earlier releases rely on. The snapshot only ever gains lines."""

from pathlib import Path

from cyact import kernels

SNAPSHOT = set(Path(__file__).with_name("exported_signatures.txt").read_text().splitlines())
# A capsule's name is the C signature, and a consumer's import compares it letter by letter.
EXPORTED = {
    name + ": " + repr(capsule).split('"')[1] for name, capsule in kernels.__pyx_capi__.items()
}


def test_no_export_has_changed_or_gone():
    assert sorted(SNAPSHOT - EXPORTED) == []


def test_every_export_is_in_the_snapshot():
    new = sorted(EXPORTED - SNAPSHOT)
    assert not new, "add to tests/bindings/exported_signatures.txt:\n" + "\n".join(new)


def test_only_plain_c_types_cross_between_binaries():
    assert [line for line in EXPORTED if "__pyx" in line.lower() or "PyObject" in line] == []
