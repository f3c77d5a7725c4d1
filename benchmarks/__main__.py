"""Every benchmark, or those named: python -m benchmarks [collection kernels commands report ...]"""

import importlib
import sys

SPEED = ["collection", "poll", "discussion", "kernels", "factors", "commands", "features", "report", "local"]
ACCURACY = ["nulls", "calibration", "effects", "deliberation"]

for name in sys.argv[1:] or [*SPEED, *ACCURACY]:
    print(f"\n## {name}", flush=True)
    importlib.import_module(f"benchmarks.{name}").main()
