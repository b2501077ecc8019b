"""An agent with no model: basin hopping on the packing, through the commands that any agent has.

Each round it disturbs a packing, lets a solver settle it, and sends the outcome to `coral eval`.
When it has stopped improving, it takes up the best attempt of the whole run.
"""

import json
import os
import runpy
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

# The matrices are small, and the agents share the machine.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from scipy.optimize import minimize

NAME = os.environ["CORAL_AGENT_ID"]
PROGRAM = Path("initial_program.py")
SOLVER_STEPS = 60
PATIENCE = 2
"""How many attempts in a row may fail to improve before it looks at the others' work."""


def coral(*words):
    return subprocess.run(["coral", *words], capture_output=True, text=True, check=False)


def load():
    centers, radii, _ = runpy.run_path(str(PROGRAM))["run"]()
    return np.array(centers, dtype=float), np.array(radii, dtype=float)


def save(centers, radii):
    """The packing is data, beside a program that reads it."""
    shutil.copyfile(Path(__file__).with_name("stored_packing.py"), PROGRAM)
    np.savetxt("circles.csv", np.column_stack([centers, radii]), fmt="%.12f", delimiter=",")


def jiggle(centers, radii, rng):
    size = rng.uniform(0.01, 0.06)
    return centers + rng.normal(0, size, centers.shape), f"Shake every circle by about {size:.3f}"


def relocate(centers, radii, rng):
    spots = rng.uniform(0.03, 0.97, (400, 2))
    room = (np.linalg.norm(spots[:, None] - centers, axis=2) - radii).min(axis=1)
    small = rng.choice(np.argsort(radii)[:6])
    centers = centers.copy()
    centers[small] = spots[room.argmax()]
    return centers, f"Move small circle {small} into the widest gap"


def stir(centers, radii, rng):
    spot = rng.uniform(0, 1, 2)
    near = np.argsort(np.linalg.norm(centers - spot, axis=1))[:6]
    centers = centers.copy()
    centers[near] += rng.normal(0, 0.08, (6, 2))
    return centers, f"Stir the six circles around ({spot[0]:.2f}, {spot[1]:.2f})"


def settle(centers, radii):
    """Maximize the sum of the radii from this start. The unknowns are every x, y and radius."""
    n = len(radii)
    i, j = np.triu_indices(n, 1)
    pairs, eye, zero = np.arange(len(i)), np.eye(n), np.zeros((n, n))
    walls = np.block([[eye, zero, -eye], [zero, eye, -eye], [-eye, zero, -eye], [zero, -eye, -eye]])

    def slack(v):
        x, y, r = v.reshape(3, n)
        apart = np.hypot(x[i] - x[j], y[i] - y[j]) - r[i] - r[j]
        return np.concatenate([apart, walls @ v + np.repeat([0, 1], 2 * n)])

    def slopes(v):
        x, y, _ = v.reshape(3, n)
        offsets = np.array([x[i] - x[j], y[i] - y[j]])
        dx, dy = offsets / np.maximum(np.hypot(*offsets), 1e-12)
        rows = np.zeros((len(i), 3, n))
        rows[pairs, :, i] = np.column_stack([dx, dy, -np.ones(len(i))])
        rows[pairs, :, j] = np.column_stack([-dx, -dy, -np.ones(len(i))])
        return np.vstack([rows.reshape(len(i), -1), walls])

    cost = np.repeat([0.0, 0.0, -1.0], n)
    found = minimize(
        lambda v: (cost @ v, cost),
        np.concatenate([*centers.clip(0.02, 0.98).T, radii / 2]),
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * (3 * n),
        constraints={"type": "ineq", "fun": slack, "jac": slopes},
        options={"maxiter": SOLVER_STEPS, "ftol": 1e-10},
    ).x
    # The solver may stop with a slight overlap. Shrinking every circle by as much removes it.
    x, y, r = found.reshape(3, n)
    return np.column_stack([x, y]), (r + min(slack(found).min(), 0) - 1e-11).clip(0)


def propose(centers, radii, rng):
    """A packing worth an attempt: not the same one again, nor one where the solver got lost."""
    while True:
        moved, title = rng.choice([jiggle, relocate, stir])(centers, radii, rng)
        candidate = settle(moved, radii)
        gain = candidate[1].sum() - radii.sum()
        if abs(gain) > 1e-6 and gain > -0.1:
            return candidate, title


def adopt_best(own_score):
    """Check the run's best attempt out if it beats ours, and return it."""
    leaders = json.loads(coral("log", "--json", "-n", "1").stdout)
    if not leaders or (leaders[0]["score"] or 0) <= own_score:
        return None
    coral("checkout", leaders[0]["commit_hash"]).check_returncode()
    return leaders[0]


def write_note(wins):
    lines = [f"---\nauthor: {NAME}\n---", f"# What has worked for {NAME}", ""]
    lines += [f"- {win['title']}: {win['score']:.6f} ({win['commit_hash'][:8]})" for win in wins]
    Path(f".coral/notes/moves-of-{NAME}.md").write_text("\n".join([*lines, ""]))


def main():
    rng = np.random.default_rng()
    packing, score, misses, wins = load(), 0.0, 0, []
    while True:
        if misses >= PATIENCE and (leader := adopt_best(score)):
            print(
                f"Taking up {leader['commit_hash'][:8]}, the best so far, by {leader['agent_id']}"
            )
            packing, score, misses = load(), leader["score"], 0
        candidate, title = propose(*packing, rng)
        save(*candidate)
        done = coral("eval", "--json", "-m", title)
        if not done.stdout:  # The run is ending.
            print(done.stderr.strip())
            return
        attempt = json.loads(done.stdout)
        print(f"{title}: {attempt['score'] or 0:.6f} ({attempt['status']})")
        if (attempt["score"] or 0) > score:
            packing, score, misses = candidate, attempt["score"], 0
            wins.append(attempt)
            write_note(wins)
        else:
            misses += 1
            coral("revert")


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):  # This is how the supervisor ends a run.
        main()
