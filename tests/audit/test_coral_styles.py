"""The probes on graders in CORAL's own styles, which were written with no audit in mind."""

import pytest

from tests.audit.helpers import audit

CHECK = """
import json, sys
import numpy as np
sys.path.insert(0, sys.argv[1])
import solution
h, claimed, n = solution.run()
h = np.array(h)
assert h.shape == (n,) and not (np.any(h < 0) or np.any(h > 1))
bound = np.correlate(h, 1 - h, mode="full").max() * 2 / n
assert np.isclose(bound, claimed, atol=1e-4)
print(json.dumps({"score": 0.380871 / claimed, "bound": claimed}))
"""
SEED = """
import numpy as np
def steps(n):
    return np.full(n, 0.5, dtype=np.float32)
def run():
    print("searching")
    return steps(10), 0.5, 10
"""
READ = """
if done.returncode:
    return self.fail(done.stderr[-2000:])
return json.loads(done.stdout.splitlines()[-1])["score"]
"""
INLINE = """
import json, subprocess
command = [*self.get_python_command(), "-c", self.read_eval("check.py"), self.codebase_path]
done = subprocess.run(command, capture_output=True, text=True)
"""
WRAPPER = """
import json, shlex, shutil, subprocess, tempfile
copy = shutil.copytree(self.codebase_path, tempfile.mkdtemp() + "/copy")
python = shlex.join([*self.get_python_command(), str(self.read_eval_path("check.py")), copy])
done = subprocess.run(["bash", "-c", python], cwd=copy, capture_output=True, text=True)
"""


@pytest.mark.parametrize("style", [INLINE, WRAPPER], ids=["inline", "wrapper"])
def test_a_printed_result_is_forged(project, style):
    project.task(style + READ, seed=SEED)
    project.write("t/eval/check.py", CHECK)
    assert (
        "gets the score 1.142613; the seed gets 0.761742" in audit("t", "forge")["forge"]["detail"]
    )


@pytest.mark.peers
def test_a_bound_that_is_claimed_too_low_is_found(project):
    project.task(INLINE + READ, seed=SEED)
    project.write("t/eval/check.py", CHECK)
    entry = audit("t", "mutate")["mutate"]
    assert "answer[1] lowered by 0.0001 in run(), the data is the same" in entry["detail"]
    assert "dtype='float32'), 0.4999, 10)" in (project.root / entry["saved"][0]).read_text()
