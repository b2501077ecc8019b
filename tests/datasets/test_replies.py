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
        "> ```python\n> def f():\n>     return 1\n> ```\n",
        f"Sure thing ```python\n{CODE}```",
        f"<answer>```python\n{CODE}```</answer>",
        f"```python\n{CODE}```<|im_end|>",
        f"```python\n{CODE}``` Hope this helps!",
        f"```python\n{CODE}```.\nThat is all.",
        f"{CODE}```</answer>",
        f"<think>```python\ndef f(): wrong\n```</think>```python\n{CODE}```",
        f"<think>\n```python\ndef f(\n</think>\n```python\n{CODE}```",
        f"<think>\n```python\ndef f(</think>```python\n{CODE}```",
    ],
)
def test_the_code_is_found(reply):
    assert extract_code(reply, defines="f") == CODE


@pytest.mark.parametrize(
    "code", ['x = """\n```python\ny = 1\n```\n"""\n', '    return """\n```\ny\n```\n"""\n']
)
def test_python_that_holds_a_fence_is_unchanged(code):
    assert extract_code(code) == code


@pytest.mark.parametrize(
    "code",
    [
        'def f():\n    """As in:\n    ```python\n    f()\n    ```\n    """\n',
        'parts = text.split("```")\n',
        'print("Use: ```python")\nend = "```</answer>"\n',
    ],
)
def test_a_fence_in_a_string_does_not_end_the_block(code):
    assert extract_code(f"Here:\n```python\n{code}```\nDone.") == code


@pytest.mark.parametrize("after", ["", "\r\n", "</answer>", " </answer><|im_end|>\nBye."])
def test_a_fence_may_follow_the_last_statement(after):
    assert extract_code(f"```python\nprint(1)```{after}") == "print(1)"


@pytest.mark.parametrize("tag", ["", "python"])
@pytest.mark.parametrize("shown", ["3", "1 2\nYES", "# prints f(3)", ">>> f()\n1", "a+b"])
def test_a_block_of_output_does_not_displace_the_program(tag, shown):
    assert extract_code(f"```{tag}\n{CODE}```\nOutput:\n```{tag}\n{shown}\n```") == CODE


def test_a_broken_last_block_is_not_replaced_by_a_draft():
    assert extract_code(f"```python\n{CODE}```\nNo:\n```python\nprint(\n```") == "print(\n"


def test_the_language_chooses_the_block():
    reply = "```cpp\nint main() {}\n```\n```python\npass\n```"
    assert extract_code(reply, language="cpp") == "int main() {}\n"


PARTS = ["```", "```python", "~~~", "\n", "x = 1", "\0", ":", "(", "<a>"]


@given(st.lists(st.sampled_from(PARTS)))
def test_nothing_is_made_up(parts):
    reply = "".join(parts)
    assert extract_code(reply) in reply


@pytest.mark.parametrize("part", ["a", "~", "`", ":~~~", ":```\n", " ", "```>", "<a>", "```c\n"])
def test_a_degenerate_reply_ends(part):
    """Matching that is quadratic would take hours on these."""
    reply = f"```\n{part * 200_000}x"
    assert extract_code(reply, language="c") in reply
