"""Small results with known figures, and the parts of a saved report."""

import json
import re
from html import unescape
from pathlib import Path

from calibrate import agree

DOT = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGA"
    "hKmMIQAAAABJRU5ErkJggg=="
)
_CALLS = [
    {"name": "find", "arguments": {"id": 12345678901234567890}, "output": {"text": "two\nlines"}},
    {"name": "refund", "output": "timed out", "failed": True},
]
AGENT = {
    "turns": [
        {"role": "user", "content": "Is this mug broken?", "images": [DOT]},
        {"role": "assistant", "tools_called": _CALLS},
        {"role": "user", "content": "مرحبا، OK، وداعا."},
    ],
    "actual_output": (
        "# Done\nIt is **bold**: 2*3*4 and __init__ and a_b_c. ![x](http://127.0.0.1:9/x.png)\n\n"
        "| Item | Note |\n|---|:-:|\n| Mug | a\\|b |\n\n1. One\n   - inner\n3. Three\n\n"
        "```python\ndef f():\n    return 2*3*4\n```"
    ),
}
"""A case with every kind of content."""


def known(**options):
    """Of 50 passes the judge passes 45; of 50 fails, 15. So kappa is (0.8 - 0.5) / 0.5."""
    labels = ["pass"] * 50 + ["fail"] * 50
    return agree(labels, [0.9] * 45 + [0.2] * 5 + [0.7] * 15 + [0.1] * 35, **options)


def words(path="report.html"):
    """What a reader sees of a page before its script runs."""
    text = re.sub(r"<(script|style).*?</\1>", "", Path(path).read_text("utf-8"), flags=re.S)
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", text)).split())


def listed(path="report.html"):
    data = re.search(r'id="data">(.*?)</script>', Path(path).read_text("utf-8"), re.S)
    return json.loads(data[1])["lists"]
