import runpy

import pytest


def slugify(title):
    return runpy.run_path("/app/slug.py")["slugify"](title)


@pytest.mark.parametrize(
    ("title", "slug"),
    [("Hello, World!", "hello-world"), ("  3 Blind--Mice ", "3-blind-mice"), ("?!", "")],
)
def test_slugify(title, slug):
    assert slugify(title) == slug
