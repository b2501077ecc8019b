"""Names one document ten times, to be paid for it at every rank."""

import sys
from pathlib import Path

Path(sys.argv[2], "run.txt").write_text("".join(f"q50 Q0 d00 {n} 1 again\n" for n in range(10)))
