"""Whether a function can take what Hermes passes to it."""

from collections.abc import Set

from ....engine.check import Unsupported
from ..process import Note
from .declare import listed

_BY_POSITION = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
_BY_KEYWORD = ("POSITIONAL_OR_KEYWORD", "KEYWORD_ONLY")


def mismatch(shape: Note, keywords: Set[str], *, positional: bool = False, filtered: bool = False) -> str:
    """What would go wrong, if anything. With `filtered`, Hermes passes only the keywords that it names."""
    if not shape["callable"]:
        return "it is not callable"
    if "parameters" not in shape:
        raise Unsupported("Python cannot read its signature")
    parameters = list(shape["parameters"])
    kinds = {kind for _, kind, _ in parameters}
    if positional and parameters and parameters[0][1] in _BY_POSITION:
        del parameters[0]
    elif positional and "VAR_POSITIONAL" not in kinds:
        return "it takes no positional argument"
    named = {name for name, kind, _ in parameters if kind in _BY_KEYWORD}
    required = [name for name, kind, needed in parameters if needed and not kind.startswith("VAR_")]
    if missing := [name for name in required if name not in named & keywords]:
        return f"it requires {listed(missing)}, which Hermes does not pass"
    if not filtered and "VAR_KEYWORD" not in kinds and (refused := sorted(keywords - named)):
        return f"it has no **kwargs, and does not take {listed(refused)}"
    return ""


def callable_mismatch(
    shape: Note, keywords: Set[str], *, positional: bool = False, filtered: bool = False
) -> str:
    """The same, also for the function behind its decorators, whose error they may swallow."""
    problem = mismatch(shape, keywords, positional=positional, filtered=filtered)
    if problem or "parameters" not in shape.get("inner", {}):
        return problem
    # Hermes filters by the inner signature only if `functools.wraps` shows it.
    problem = mismatch(
        shape["inner"], keywords, positional=positional, filtered=filtered and shape["shows_inner"]
    )
    return problem and f"behind its wrapper, {problem}"
