"""Loaded into a command judge that runs on Python, to list the files that it loads and reads.

That Python may not have calibrate, so this uses the standard library alone.
"""

import json
import os
import sys
from importlib import import_module
from pathlib import Path


def _start(listing: int) -> None:
    told = set()

    def audit(event: str, arguments: tuple) -> None:  # type: ignore[type-arg]
        if event == "exec":
            file = getattr(arguments[0], "co_filename", "<")
        elif event == "os.rename":
            file = arguments[1]
        elif event in ("open", "os.listdir", "os.scandir"):
            caller = sys._getframe().f_back
            importing = caller is None or "importlib._bootstrap" in caller.f_code.co_filename
            file = None if importing else arguments[0]
        else:
            return
        if isinstance(file, (str, bytes, os.PathLike)) and not os.fsdecode(file).startswith("<"):
            writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_APPEND)
            kind = "wrote" if writes or event == "os.rename" else "read"
            line = json.dumps([kind, str(Path(os.fsdecode(file)).absolute())])
            if line not in told:
                told.add(line)
                os.write(listing, f"{line}\n".encode())

    sys.addaudithook(audit)


if __name__ == "sitecustomize":
    _start(os.open(os.environ["CALIBRATE_FILE_LIST"], os.O_WRONLY | os.O_APPEND))
    # This file hides any other of its name, which must still run.
    sys.path.remove(str(Path(__file__).parent))
    _own = sys.modules.pop(__name__)
    try:
        import_module(__name__)
    except ImportError:
        sys.modules[__name__] = _own
