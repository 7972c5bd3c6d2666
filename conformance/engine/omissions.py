"""Recording the parts that a check leaves out."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from .check import Excluded, NotRun, Stopped
from .runner import _running


def leave_out(part: str, why: NotRun, subjects: Iterable[str] = ()) -> None:
    """Put into the running check's evidence that a part of it was not tried.

    If a flag would let the part run, the check is `excluded` too, for `subjects` or as a whole.
    """
    case, results = _running.get()
    about = f" for {case.subject}" if case.subject else ""
    results.note(case.check, f"Left out{about}: {part}, since {why.reason}")
    if isinstance(why, Excluded) and why.unlock:
        results.record(case.check, subjects, why.status, why.reason, why.unlock)


@contextmanager
def if_possible(part: str) -> Iterator[None]:
    """Try an extra to a check, and record it as left out if it reaches no verdict.

    A part without which the promise is not shown belongs under `keep_going`.
    """
    try:
        yield
    except Stopped:
        raise
    except NotRun as why:
        leave_out(part, why)
