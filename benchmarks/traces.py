"""The time and memory that it takes to load many traces.

    python -m benchmarks.traces FILE COPIES...

FILE is an export in JSON Lines. It is copied with new ids, and each size is loaded in a process
of its own.
"""

import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

LOAD = """
import resource, sys, time
from calibrate import Dataset
cases = len(Dataset.load(sys.argv[1]))
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
print(f"{cases:,} traces: {time.process_time():.1f} CPU seconds, {peak:,.0f} MB")
"""
_ID = re.compile(r'(?<=["-])(?=[0-9a-f]{32}"|[0-9a-f]{8}-[0-9a-f-]{27}")|(?<="resp_)')


def main(file, *sizes):
    pieces = _ID.split(Path(file).read_text())
    for copies in map(int, sizes):
        with TemporaryDirectory() as folder:
            with (path := Path(folder) / "traces.jsonl").open("w") as many:
                many.writelines(f"{copy:x}".join(pieces) for copy in range(copies))
            print(
                f"{path.stat().st_size / 2**20:,.0f} MB of {Path(file).name}", end=", ", flush=True
            )
            subprocess.run([sys.executable, "-c", LOAD, path], check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
