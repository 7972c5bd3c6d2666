"""Parsing the `--store` setting."""

import re

from ...contracts import InputError

_FORMS = "memory, sqlite:///PATH or postgresql://USER:PASSWORD@HOST/DATABASE"


def parse_location(location: str) -> tuple[str, str]:
    """Return a store's back end, and its path or URL. No refusal quotes it, as it may hold a password."""
    location = location.strip()
    # SQLAlchemy's spelling, such as postgresql+asyncpg://, is what EDITH's operators have.
    url = re.fullmatch(r"(\w+)(?:\+\w+)?://(.*)", location)
    scheme, rest = (url[1].lower(), url[2]) if url else ("", location)
    if scheme in ("postgres", "postgresql"):
        return "postgresql", f"postgresql://{rest}"
    if location.lower() == "memory" or (scheme, rest) == ("sqlite", "/:memory:"):
        return "memory", ""
    if scheme == "sqlite" and re.fullmatch(r"/[^?]+", rest):
        return "sqlite", rest[1:]
    if not scheme and re.fullmatch(r"[^=@]+\.(db|sqlite3?)", rest, re.IGNORECASE):
        return "sqlite", rest
    raise InputError(f"the store must be {_FORMS}")
