"""What HTTP servers say in their headers."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime


def retry_after(headers: Mapping[str, str], message: str = "") -> float | None:
    values = {name.lower(): value for name, value in headers.items()}
    try:
        if "retry-after-ms" in values:
            return float(values["retry-after-ms"]) / 1000
        if "retry-after" in values:
            value = values["retry-after"]
            if value[:1].isalpha():
                return parsedate_to_datetime(value).timestamp() - time.time()
            return float(value)
    except ValueError:
        return None
    in_body = re.search(r"retryDelay\W+(\d+(?:\.\d+)?)s", message)  # Gemini
    return float(in_body[1]) if in_body else None
