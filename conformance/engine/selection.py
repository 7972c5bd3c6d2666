"""Which cases a run has: those that apply to the target, narrowed by `--only`, `--skip` and `--shard`."""

import difflib
from dataclasses import dataclass
from fnmatch import fnmatchcase

from ...contracts import Contracts, InputError
from .check import Case, Check, Suite
from .options import Options


@dataclass(frozen=True)
class Selection:
    cases: list[Case]
    left_out: list[Case]  # by `--only` or `--skip`; another shard's cases are in neither list
    muted: list[Check]  # watches named by `--skip`


def select(suite: Suite, contracts: Contracts, options: Options) -> Selection:
    cases = suite.cases(contracts)
    if options.is_gateway and suite.name == "check":
        cases = [case for case in cases if case.check.is_native]
    watches = [check for check in suite.checks.values() if check.body is None]
    names = {case: _names(case, contracts) for case in (*cases, *map(Case, watches))}
    wanted, skipped = _matching(options.only, names), _matching(options.skip, names)
    # A watch sees only the traffic of other checks, so asking for nothing but watches runs them all.
    everything = not any(case.check.body for case in wanted)
    chosen = dict.fromkeys(case for case in cases if (everything or case in wanted) and case not in skipped)
    left_out = [case for case in cases if case not in chosen]
    if not chosen:
        raise InputError("no check is selected")
    if options.shard:
        index, count = options.shard
        ours = set(sorted(chosen, key=lambda case: case.name)[index - 1 :: count])
        chosen = [case for case in chosen if case in ours]
        if not chosen:
            raise InputError(f"shard {index}/{count} has no check to run")
    return Selection(list(chosen), left_out, [check for check in watches if Case(check) in skipped])


def _names(case: Case, contracts: Contracts) -> set[str]:
    """Everything by which a case can be asked for."""
    parts = case.check.id.split(".")
    names = {case.name, *(".".join(parts[:end]) for end in range(1, len(parts) + 1)), *case.subjects}
    for subject in case.subjects:
        if known := contracts.operations.get(subject) or contracts.methods.get(subject):
            names.add(known.family)
    return names


def _matching(patterns: tuple[str, ...], names: dict[Case, set[str]]) -> set[Case]:
    known = {name.lower(): name for its in names.values() for name in its}
    found: set[Case] = set()
    for pattern in patterns:
        glob = pattern.lower().replace("[", "[[]")
        hits = {name for name in known if fnmatchcase(name, glob)}
        if not hits:
            near = [known[name] for name in difflib.get_close_matches(pattern.lower(), known, 3)]
            hint = f"did you mean {', '.join(near)}?" if near else "`check --list` names them"
            raise InputError(f"no check, family or operation here is called {pattern!r}; {hint}")
        found |= {case for case, its in names.items() if not hits.isdisjoint(map(str.lower, its))}
    return found
