"""Score a valid packing by the sum of its radii. Reject any other, naming the circles at fault."""

import numpy as np
from packing import faults, packing_svg, read_packing

BEST_KNOWN = 2.635977
FAULTS_SHOWN = 10


def test_packing(submission, task_args, eval_logs_dir, score):
    centers, radii = read_packing(submission.call(task_args["program_file"], "run"))
    found = faults(centers, radii)
    picture = packing_svg(centers, radii, {circle for circles, _ in found for circle in circles})
    (eval_logs_dir / "packing.svg").write_text(picture, encoding="utf-8")

    if found:
        lines = [text for _, text in found[:FAULTS_SHOWN]]
        if len(found) > FAULTS_SHOWN:
            lines.append(f"and {len(found) - FAULTS_SHOWN} more")
        raise AssertionError("The packing is invalid (circles count from 0):\n" + "\n".join(lines))

    total = float(np.sum(radii))
    explanation = f"The radii sum to {total:.6f}; the best known sum is {BEST_KNOWN}."
    score(total / BEST_KNOWN, explanation, metadata={"sum_radii": total})
