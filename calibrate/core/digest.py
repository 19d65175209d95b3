"""Content hashes, for case ids, reply keys and fingerprints."""

import hashlib
import json

_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def digest(content: object, length: int = 16) -> str:
    """Hash JSON-like content to `length` hex digits. Stored files depend on this never changing."""
    return hashlib.sha256(_encode(content).encode()).hexdigest()[:length]
