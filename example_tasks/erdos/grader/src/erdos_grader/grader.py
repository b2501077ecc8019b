"""Score a step function by the bound that it proves, whatever bound it claims."""

import numpy as np
from coral.grader import TaskGrader

from erdos_grader.plot import step_function_svg

INTEGRAL_TOLERANCE = 1e-3
CLAIM_TOLERANCE = 1e-4
RECORD_TOLERANCE = 1e-9


class Grader(TaskGrader):
    def evaluate(self):
        h, claimed = read_answer(self.call(self.args["program_file"], "run"))
        check_constraints(h, claimed)

        # The constraints are checked in the answer's own precision, but the score never is:
        # rounding in a narrow type could hide some of the overlap.
        h = h.astype(np.float64)
        c5, best_known = overlap(h), self.args["best_known"]
        drift = abs(integral(h) - 1)
        record = c5 < best_known and drift <= RECORD_TOLERANCE

        explanation = f"C5 = {c5:.10f} with {len(h)} steps; the best known is {best_known}."
        if record:
            explanation += " This is a new record."
        elif c5 < best_known:
            explanation += (
                f" That proves no better bound: the integral is {drift:.1e} away from 1,"
                f" and must be within {RECORD_TOLERANCE:.0e}."
            )
        plot = step_function_svg(h, f"C5 = {c5:.6f}, {len(h)} steps")
        (self.eval_logs_dir / "step_function.svg").write_text(plot, encoding="utf-8")
        metadata = {"c5": c5, "steps": len(h), "record": record}
        return self.score(best_known / c5, explanation, metadata=metadata)


def read_answer(answer):
    """Return the step values and the claimed bound of a well-formed `(h, c5, n)`."""
    assert isinstance(answer, tuple | list) and len(answer) == 3, (
        f"run() must return the three items (h, c5, n), not {answer!r:.80}"
    )
    h, claimed, n = map(as_numbers, answer, ("h", "c5", "n"))
    assert claimed.size == 1, f"c5 must be one number, but has shape {claimed.shape}"
    assert n.size == 1 and n.item() >= 1, f"n must be one positive number, not {answer[2]!r:.80}"
    assert h.shape == (n.item(),), f"h must have shape ({answer[2]},), but has shape {h.shape}"
    return h, claimed.item()


def as_numbers(value, name):
    """Return an array of finite floats. Floats keep their precision."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise AssertionError(f"{name} has rows of different lengths") from None
    assert array.dtype.kind in "biuf", f"{name} must hold real numbers only, not {value!r:.80}"
    assert np.isfinite(array).all(), f"{name} holds NaN or infinity"
    return array if array.dtype.kind == "f" else array.astype(np.float64)


def check_constraints(h, claimed):
    outside = np.flatnonzero((h < 0) | (h > 1))
    assert not outside.size, f"h must lie in [0, 1], but h[{outside[0]}] is {h[outside[0]]}"
    assert np.isclose(integral(h), 1, atol=INTEGRAL_TOLERANCE), (
        f"The integral of h must be within {INTEGRAL_TOLERANCE} of 1, but is {integral(h):.6f}"
    )
    c5 = overlap(h)
    assert np.isclose(c5, claimed, atol=CLAIM_TOLERANCE), (
        f"The claimed bound {claimed:.8f} is not the bound of h, which is {c5:.8f}"
    )


def integral(h):
    return float(h.sum() * (2 / len(h)))


def overlap(h):
    """The largest overlap of h with 1 - h, over every shift."""
    return float(np.correlate(h, 1 - h, mode="full").max() * (2 / len(h)))
