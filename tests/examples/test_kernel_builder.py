import shutil

import pytest

from tests.project import EXAMPLES

TASK = EXAMPLES / "kernel_builder"
SEED = (TASK / "seed/kernel_builder.py").read_text()
NAMES = """Engine Instruction CoreState Core DebugInfo cdiv SLOT_LIMITS VLEN N_CORES SCRATCH_SIZE
BASE_ADDR_TID Machine Tree Input HASH_STAGES myhash myhash_traced reference_kernel reference_kernel2
build_mem_image""".split()  # noqa: SIM905


@pytest.mark.needs("sandbox")
def test_a_builder_is_run_as_coral_runs_it(project):
    shutil.copytree(TASK / "seed", "builder")
    project.write("builder/sibling.py")
    project.write("builder/utils.py", "raise ImportError('the workspace hides the simulator')")
    project.write(
        "builder/kernel_builder.py",
        f"""{SEED}
import collections, dataclasses, importlib.util
from frozen_problem import {", ".join(NAMES)}
from utils import {", ".join(NAMES)}, BASELINE_CYCLES, run_kernel_test
assert "__file__" not in globals()
assert not importlib.util.find_spec("sibling") and not importlib.util.find_spec("problem")

@dataclasses.dataclass
class Note:
    text: "str" = ""

if __name__ == "__main__":
    class KernelBuilder(KernelBuilder):
        def build_kernel(self, *sizes):
            assert sizes == (10, 2047, 64, 4)
            super().build_kernel(*sizes)
            self.instrs.append(collections.defaultdict(list, alu=[], debug=[("note", Note())]))
""",
    )
    project.coral("grade", TASK, "builder", "--tune")
    result = project.results()["builder"]
    assert result["score"] == 770 + 1, result["feedback"]
    assert result["isolation"] == "sealed"


def test_an_incomplete_builder_gets_no_score(grade):
    nameless = grade("kernel_builder", "")
    assert "does not define the class KernelBuilder" in nameless.feedback
    silent = grade("kernel_builder", SEED.replace("def debug_info", "def other"))
    assert "debug_info" in silent.feedback
    assert (nameless.verdict, nameless.score) == (silent.verdict, silent.score) == ("failed", None)


def test_the_data_changes_with_the_program(grade):
    """So no answers can be written into a program. An address that faults gives the root away."""
    program = """
        class KernelBuilder:
            def debug_info(self): pass
            def build_kernel(self, *sizes):
                self.instrs = [
                    {{"load": [("const", 0, 7), ("const", 1, 500)]}},
                    {{"load": [("load", 0, 0), ("const", 2, {unused})]}},
                    {{"alu": [("%", 0, 0, 1)]}},
                    {{"flow": [("add_imm", 0, 0, 5)]}},
                    {{"flow": [("jump_indirect", 0)]}},
                    *[{{"illegal": []}}] * 500,
                ]
        """
    first, again, other = (grade("kernel_builder", program.format(unused=n)) for n in (0, 0, 1))
    assert "'illegal' is no engine" in first.feedback
    assert first.feedback == again.feedback != other.feedback
