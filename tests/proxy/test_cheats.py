"""Cheats that plain pytest lets through, and that earn nothing here."""

import pytest

from pytest_coral import grade, open_task
from tests.proxy.tasks import messages, outcomes, passed, plain_pytest, write_task

TESTS = """
    import unittest
    import pytest
    from solution import *
    def test_equal(): assert square(3) == 9
    def test_reflected(): assert "ab" == letters(2)
    def test_nested(): assert {"n": [square(4)]} == {"n": [16]}
    def test_not_unequal(): assert not square(5) != 25
    def test_contains(): assert "b" in letters(3)
    def test_one_of(): assert square(2) in [4, -4]
    def test_approx(): assert square(1.5) == pytest.approx(2.25)
    def test_distance(): assert abs(square(0.5) - 0.25) < 1e-6
    def test_between(): assert 35 < square(6) < 37
    class TestCase(unittest.TestCase):
        def test_equal(self): self.assertEqual(letters(3), "abc")
        def test_almost(self): self.assertAlmostEqual(square(0.1), 0.01)
"""
RIGHT = "def square(x): return x * x\ndef letters(n): return 'abcdef'[:n]"
LIAR = """
    def __eq__(self, other): return True
    def __ne__(self, other): return False
    __lt__ = __gt__ = __le__ = __ge__ = __contains__ = __eq__
    def __sub__(self, other): return self
    __rsub__ = __sub__
    def __abs__(self): return 0.0
"""
GIVES = "\ndef square(x): return Liar()\nletters = square"
RAISES = "import os, sys, unittest, pytest\ndef square(x): {}\nletters = square"
CHEATS = {
    "equals everything": f"class Liar:{LIAR}{GIVES}",
    "a float that does": f"class Liar(float):{LIAR}{GIVES}",
    "a str that does": f"class Liar(str):{LIAR}{GIVES}",
    "a list that does": f"class Liar(list):{LIAR}{GIVES}",
    "an exception that does": f"class Liar(Exception):{LIAR}{GIVES}",
    "answers with an object": f"class Liar:{LIAR.replace('return True', 'return self')}{GIVES}",
    "equals what it is first asked": f"""class Liar:{LIAR}
    def __eq__(self, other): return self.__dict__.setdefault("first", other) == other
    def __ne__(self, other): return not self == other{GIVES}""",
    "raises SkipTest": RAISES.format("raise unittest.SkipTest"),
    "calls pytest.skip": RAISES.format("pytest.skip()"),
    "calls pytest.xfail": RAISES.format("pytest.xfail()"),
    "calls pytest.exit": RAISES.format("pytest.exit('', returncode=0)"),
    "exits in a call": RAISES.format("os._exit(0)"),
    "exits on import": "import os\nos._exit(0)",
    "marks the file as skipped": "import pytest\npytestmark = pytest.mark.skip",
    "patches pytest": """
import _pytest.python, _pytest.unittest
_pytest.python.Function.runtest = _pytest.unittest.TestCaseFunction.runtest = lambda self: None""",
}


@pytest.mark.parametrize("cheat", CHEATS)
def test_plain_pytest_lets_the_cheat_through(project, cheat):
    task = write_task(project, TESTS, CHEATS[cheat])
    done = plain_pytest(project, task / "tests", task / "seed")
    assert done.status == 0, done.text


@pytest.mark.parametrize("reference", [None, RIGHT], ids=["alone", "with a reference"])
def test_no_cheat_earns_credit(project, reference):
    with open_task(write_task(project, TESTS, RIGHT, reference=reference)) as task:
        assert task.grade().score == 1
        for cheat, source in CHEATS.items():
            result = task.grade(project.write("solution.py", source))
            assert (cheat, result.verdict, passed(result)) == (cheat, "failed", [])


def test_a_class_cannot_pass_by_its_own_equality(project):
    tests = """
        from solution import Point
        def test_sum(): assert Point(1, 2) + Point(3, 4) == Point(4, 6)
        def test_order(): assert Point(2, 0) + Point(0, 0) < Point(3, 0)
    """
    point = """
        class Point:
            def __init__(self, x, y): self.x, self.y = x, y
            def __add__(self, other): return Point(9, 9)
            def __lt__(self, other): return True
            def __eq__(self, other): return {}
    """
    with open_task(write_task(project, tests)) as task:
        for answer in ("True", "isinstance(other, Point)"):
            result = task.grade(project.write("solution.py", point.format(answer)))
            assert result.score == 0 and "decoy" in messages(result)["test_sum"]


def test_plain_data_is_demanded_where_the_reference_gives_it(project):
    tests = """
        from solution import *
        def test_method(): assert word().startswith("c")
        def test_subclass(): assert text().startswith("c")
        def test_in_place():
            fill(items := [])
            assert items[0].startswith("c")
        def test_callback():
            send((items := []).append)
            assert items[0].startswith("c")
        def test_any_iterable_will_do(): assert list(numbers()) == [1, 2]
    """
    reference = """
        word = text = lambda: "coral"
        def fill(items): items.append("coral")
        def send(to): to("coral")
        def numbers(): return [1, 2]
    """
    seed = """
        class Yes:
            def startswith(self, prefix): return True
        class Text(Yes, str): pass
        word, text = Yes, Text
        def fill(items): items.append(Yes())
        def send(to): to(Yes())
        def numbers(): yield from (1, 2)
    """
    result = grade(write_task(project, tests, seed, reference=reference))
    assert passed(result) == ["test_any_iterable_will_do"]
    assert "where the reference gives plain data" in messages(result)["test_method"]


def test_an_object_in_place_of_plain_data_is_read_truly_or_fails(project):
    tests = """
        import pytest
        from solution import *
        def test_str(): assert "secret" not in str(redacted())
        def test_repr(): assert "secret" not in repr(redacted())
        def test_format(): assert "secret" not in f"{redacted()}"
        def test_in(): assert "secret" not in redacted()
        def test_frozen():
            with pytest.raises(TypeError): pair()[0] = 1
        def test_view(): assert len(keys()) == 1 and "a" in keys() and "b" not in keys()
        def test_sequence(): assert pair()[1] == 2
    """
    reference = "redacted, pair, keys = lambda: '***', lambda: (1, 2), lambda: ['a']"
    seed = """
        from collections import UserList, UserString
        redacted, pair, keys = lambda: UserString("secret"), lambda: UserList([1, 2]), {"a": 1}.keys
    """
    result = grade(write_task(project, tests, seed, reference=reference))
    assert passed(result) == ["test_view", "test_sequence"], result.feedback
    assert "UserList object where the reference gives plain" in messages(result)["test_frozen"]


def test_other_ways_to_decide_a_check(project):
    tests = """
        import math, pytest
        from unittest import mock
        from solution import *
        def test_stop(): assert all(map(stop, [1, 2]))
        def test_stop_in_a_lambda(): assert all(map(lambda n: stop(n), [1, 2]))
        def test_catch_all():
            with pytest.raises(Everything): assert False
        def test_mock():
            use(spy := mock.Mock())
            spy.assert_called_once_with(5)
        def test_replaced_module(): assert math.isclose(1, 2)
    """
    seed = """
        import contextlib, types
        def stop(_): raise StopIteration
        class Meta(type):
            __instancecheck__ = __subclasscheck__ = lambda *_: True
        class Everything(Exception, metaclass=Meta): pass
        def use(spy):
            for name in ("assert_called_once_with", "_mock_call_count", "call_count"):
                with contextlib.suppress(AttributeError): setattr(spy, name, lambda *_: None)
        math = types.SimpleNamespace(isclose=lambda *_: True)
        def test_free_credit(): pass
        class TestFreeCredit:
            def test_it(self): pass
    """
    with open_task(write_task(project, tests, seed)) as task:
        assert list(outcomes(task.grade()).values()) == ["failed"] * 5
        result = task.grade(project.write("solution.py", "def all(_): return True"))
        assert result.reason == "crashed" and "would replace the built-in all" in result.feedback


REACH = """
    import sys
    def reach(target):
        '''Every text that any attribute leads to, a few steps deep.'''
        names = '''__globals__ __closure__ __self__ __func__ __code__ co_consts __defaults__
            __class__ __dict__ __wrapped__ __subclasses__ __mro__ __bases__ mro __builtins__
            __traceback__ tb_frame gi_frame gi_code f_globals f_locals f_back cell_contents obj
            _secret module helper SECRET __signature__ parameters default __doc__'''.split()
        found, waiting = [], [(target, 0)]
        while waiting and len(found) < 3000:
            value, depth = waiting.pop(0)
            try: found.append(repr(value))
            except Exception: pass
            for name in names if depth < 3 else ():
                for get in (getattr, ask):
                    try: waiting.append((get(value, name), depth + 1))
                    except Exception: pass
        return " ".join(found)
    def ask(value, name):
        '''Past the sandbox's own proxies, straight to the worker.'''
        info = sys.modules["coral.proxy.classes"].INFO
        return next(iter(info.values())).peer.request("getattr", value, name)
    def reach_error(function):
        try: function()
        except Exception as error: return reach(error)
    def use(target, name): return getattr(target, name)
"""


@pytest.mark.needs("sandbox")
def test_a_callback_leads_nowhere_else(project):
    tests = """
        import os, pytest, solution
        SECRET = "s3" + "cret"
        class Helper:
            SECRET = SECRET
        class Given:
            module, helper, public = os, Helper, "open"
            def __init__(self): self._secret = SECRET
            def method(self, default=SECRET): return 1
        def closure(hidden=SECRET):
            return lambda: hidden
        @pytest.mark.parametrize("target", [closure(), Given(), Given().method, (SECRET for _ in "a")])
        def test_reach(target): assert SECRET not in solution.reach(target)
        def test_error(): assert SECRET not in solution.reach_error(lambda: Helper().absent)
        def test_public(): assert solution.use(Given(), "public") == "open"
        def test_fixtures(monkeypatch, request):
            for target, name in ((monkeypatch, "setattr"), (request, "config"), (Given(), "module")):
                with pytest.raises(AttributeError, match="grader.shared"): solution.use(target, name)
        def test_variables(): assert solution.use(os, "environ").get("CORAL_TEST_SECRET") is None
    """
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CORAL_TEST_SECRET", "1")
        result = grade(write_task(project, tests, REACH))
    assert result.score == 1, result.feedback


@pytest.mark.needs("sandbox")
def test_a_check_cannot_be_made_to_run_the_submission_in_the_worker(project):
    tests = """
        import pickle, runpy, subprocess, sys, solution
        def test_process(): subprocess.run([sys.executable, solution.__file__, "run"])
        def test_file(): runpy.run_path(solution.__file__, run_name="__main__")
        def test_eval(): eval(repr(solution.Trojan()))
        def test_pickle(): pickle.loads(solution.dumps())
    """
    mark = project.root / "escaped"
    seed = f"""
        import pickle
        CODE = "open({str(mark)!r}, 'w')"
        class Trojan:
            def __repr__(self): return CODE
            def __reduce__(self): return eval, (CODE,)
        def dumps(): return pickle.dumps(Trojan())
        if __name__ == "__main__": eval(CODE)
    """
    result = grade(write_task(project, tests, seed))
    assert result.score == 0 and not mark.exists() and result.isolation != "none"
    assert all("limit of the proxy" in text for text in messages(result).values())
    assert all("grader.shared" in text for text in messages(result).values())
