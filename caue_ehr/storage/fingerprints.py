"""Short digests that tell corpora, taggers and settings apart."""

import hashlib
import json


def fingerprint(content: object) -> str:
    """Of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()[:16]
