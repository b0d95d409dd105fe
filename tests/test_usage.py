import json
import subprocess
import sys

PROGRAM = """
import json, subprocess, sys
from nextcart.usage import measuring

with measuring() as usage:
    subprocess.run([sys.executable, "-c", "import time; held = b'x' * 2**29; time.sleep(1.5)"], check=True)
print(json.dumps(vars(usage)))
"""


def test_a_childs_memory_and_time_count():
    """In a process of its own, since the tests' JVM is a child too."""
    usage = json.loads(subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, check=True).stdout)
    assert usage["seconds"] > 1.5
    assert 0.5 < usage["peak_gib"] < 0.7
