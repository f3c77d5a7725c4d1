"""Every benchmark, or those named: python -m benchmarks [collection kernels commands report ...]"""

import importlib
import sys

NAMES = "collection kernels factors commands report nulls calibration effects deliberation local"

for name in sys.argv[1:] or NAMES.split():
    print(f"\n## {name}", flush=True)
    importlib.import_module(f"benchmarks.{name}").main()
