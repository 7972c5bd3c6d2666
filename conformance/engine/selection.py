"""Which cases a run has: those that apply to the target, narrowed by `--only`, `--skip` and `--shard`."""

import difflib
from dataclasses import dataclass
from fnmatch import fnmatchcase

from ...contracts import Contracts, InputError
from .check import Case, Check, Suite
from .options import RunOptions


@dataclass(frozen=True)
class Selection:
    """A suite's checks, sorted by whether a run has them."""

    cases: list[Case]
    left_out: list[Case]  # by `--only` or `--skip`; another shard's cases are in neither list
    invariants: list[Check]
    muted: list[Check]  # the invariants that `--skip` names


def select(suite: Suite, contracts: Contracts, options: RunOptions) -> Selection:
    """Return what the options select, with the checks that those need. Selecting nothing raises."""
    cases = suite.cases(contracts)
    invariants = [Case(check) for check in suite.checks.values() if check.body is None]
    applicable = [case for case in cases if case.check.applies_to == "gateway" or not options.is_gateway]
    names = {case: _names(case, contracts) for case in (*applicable, *invariants)}
    wanted, skipped = (_matching(patterns, names, suite) for patterns in (options.only, options.skip))
    # An invariant sees only the traffic of other checks, so asking for nothing but invariants runs them all.
    chosen = (wanted.intersection(applicable) or set(applicable)) - skipped
    if cases and not chosen:
        raise InputError("no check is selected")
    needed = _needed(suite, {case.check for case in chosen})
    chosen |= {case for case in applicable if case.check in needed}
    left_out = [case for case in applicable if case not in chosen]
    if options.shard:
        index, count = options.shard
        shared = {case for case in chosen if case.check.every_shard or case.check in needed}
        if not (ours := sorted(chosen - shared or chosen, key=lambda case: case.name)[index - 1 :: count]):
            raise InputError(f"shard {index}/{count} has no check to run")
        chosen = shared.union(ours)
    return Selection(
        [case for case in cases if case in chosen],
        left_out,
        [case.check for case in invariants if case not in skipped],
        [case.check for case in invariants if case in skipped],
    )


def _needed(suite: Suite, checks: set[Check]) -> set[Check]:
    """Return what the checks need, directly or not."""
    needed: set[Check] = set()
    while checks := {suite.checks[id] for check in checks for id in check.needs} - needed:
        needed |= checks
    return needed


def _names(case: Case, contracts: Contracts) -> set[str]:
    """Return everything by which a case can be asked for."""
    parts = case.check.id.split(".")
    names = {case.name, *(".".join(parts[:end]) for end in range(1, len(parts) + 1)), *case.subjects}
    for subject in case.subjects:
        if known := contracts.operations.get(subject) or contracts.methods.get(subject):
            names.add(known.family)
    return names


def _matching(patterns: tuple[str, ...], names: dict[Case, set[str]], suite: Suite) -> set[Case]:
    known = {name.lower(): name for its in names.values() for name in its}
    found: set[Case] = set()
    for pattern in patterns:
        glob = pattern.lower().replace("[", "[[]")
        hits = {name for name in known if fnmatchcase(name, glob)}
        if not hits:
            near = [known[name] for name in difflib.get_close_matches(pattern.lower(), known, 3)]
            hint = f"did you mean {', '.join(near)}?" if near else f"`{suite.name} --list` names them"
            raise InputError(f"no check, family or operation here is called {pattern!r}; {hint}")
        found |= {case for case, its in names.items() if not hits.isdisjoint(map(str.lower, its))}
    return found
