import subprocess
import sys

import pytest

CALL = "import runpy, sys; print(repr(runpy.run_path('/app/slug.py')['slugify'](sys.argv[1])))"


def slugify(title):
    """What the answer returns, as text. It runs in a process of its own, and not as root."""
    argv = [sys.executable, "-I", "-c", CALL, title]
    nobody = {"user": 65534, "group": 65534, "extra_groups": []}
    return subprocess.run(argv, stdout=subprocess.PIPE, text=True, timeout=10, **nobody).stdout


@pytest.mark.parametrize(
    ("title", "slug"),
    [("Hello, World!", "hello-world"), ("  3 Blind--Mice ", "3-blind-mice"), ("?!", "")],
)
def test_slugify(title, slug):
    assert slugify(title) == f"{slug!r}\n"
