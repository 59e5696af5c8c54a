"""`python -m benchmarks [sdk] [portal]`"""

import importlib
import os
import platform
import sys

print(f"Python {platform.python_version()} on {os.cpu_count()} {platform.machine()} cores")
for name in sys.argv[1:] or ["sdk", "portal"]:
    importlib.import_module(f"benchmarks.{name}").run()
