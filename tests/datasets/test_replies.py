"""Taking code out of a model's reply."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_coral.sdk.coral.samples.replies import extract_code

CODE = "def f():\n    return 1\n"


@pytest.mark.parametrize(
    "reply",
    [
        CODE,
        f"```python\n{CODE}```",
        f"Here:\n```\n{CODE}```\nDone.",
        f"Here it is: ```Python3\n{CODE}```",
        f"~~~py\n{CODE}~~~\n",
        f"{CODE}```",
        f"{CODE}```\nUse it so:\n```python\nprint(f())\n```",
        f"# f()\nSure\n```\n{CODE}",
        f"Cut short:\n```python\n{CODE}",
        f"```python\ndef f(): wrong\n```\nNo, wait:\n```python\n{CODE}```",
        f"```python\n{CODE}```\nUse it so:\n```python\nprint(f())\n```\n```\n1\n```",
        f"```sh\npip install f\n```\n```py\n{CODE}```\n```text\n1\n```",
        "1. Write:\n   ```python\n   def f():\n       return 1\n   ```\n",
    ],
)
def test_the_code_is_found(reply):
    assert extract_code(reply, defines="f") == CODE


@pytest.mark.parametrize(
    "code", ['x = """\n```python\ny = 1\n```\n"""\n', '    return """\n```\ny\n```\n"""\n']
)
def test_python_that_holds_a_fence_is_unchanged(code):
    assert extract_code(code) == code


def test_the_language_chooses_the_block():
    reply = "```cpp\nint main() {}\n```\n```python\npass\n```"
    assert extract_code(reply, language="cpp") == "int main() {}\n"


@given(st.lists(st.sampled_from(["```", "```python", "~~~", "\n", "x = 1", "\0", ":", "("])))
def test_nothing_is_made_up(parts):
    reply = "".join(parts)
    assert extract_code(reply) in reply


@pytest.mark.parametrize("part", ["a", "~", "`", ":~~~", ":```\n", " "])
def test_a_degenerate_reply_ends(part):
    """Matching that is quadratic would take hours on these."""
    reply = f"```\n{part * 200_000}x"
    assert extract_code(reply, language="c") in reply
