"""Every benchmark, or those named: python -m benchmarks [collection kernels commands report ...]"""

import importlib
import sys

for name in sys.argv[1:] or ["collection", "kernels", "commands", "report", "nulls", "calibration", "local"]:
    print(f"\n## {name}", flush=True)
    importlib.import_module(f"benchmarks.{name}").main()
