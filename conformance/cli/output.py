"""The `--out` folder of a run: whatever report is in it afterwards is that run's."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from ...contracts import InputError
from .applicable import refuse, refuse_empty

# A finding's repeat command writes here, so that the whole run's report stays.
REPEAT_OUT = "hermes-report/repeat"

_NO_RUN = ("listing", "plan", "claims_schema")


class ReportingCommand(click.Command):
    """A command that removes the last report first, so that CI cannot take it for that of a failed run."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if ctx.resilient_parsing:
            return super().parse_args(ctx, args)
        try:
            rest = super().parse_args(ctx, list(args))
            refuse_empty(ctx)
        except (click.UsageError, InputError):
            if ctx.parent and (out := self.out_of(args)):  # pytest, which has no parent, sees to it itself
                self.clear(out)
            raise
        return rest

    def invoke(self, ctx: click.Context) -> Any:
        if not any(map(ctx.params.get, _NO_RUN)):
            self.clear(ctx.params["out"])
        elif "write_known_failures" in ctx.params:
            refuse(ctx, ["write_known_failures"], "no check is run")
        return super().invoke(ctx)

    def clear(self, out: Path) -> None:
        remove_report(out)

    def out_of(self, args: list[str], **more: Any) -> Path | None:
        """The folder to which arguments that may be faulty would have a run write, if they ask for one."""
        lenient = {"resilient_parsing": True, "ignore_unknown_options": True}
        values = self.make_context(self.name, list(args), **lenient, **more).params
        return None if any(values.get(name) is True for name in _NO_RUN) else values["out"]


class MergingCommand(ReportingCommand):
    """A command whose `--out` may hold one of its inputs: a shard's report."""

    def clear(self, out: Path) -> None:
        from ...reports import read_report

        with suppress(InputError):
            if read_report(out).shard:
                return
        remove_report(out)


def remove_report(out: Path) -> None:
    """Delete the files of a report that hermes-testkit wrote and nobody has edited."""
    from ...reports.files import RUN_FILES
    from ...reports.own_files import why_not_ours

    try:
        for file in (out / name for name in RUN_FILES):
            if file.is_file() and not why_not_ours(file):
                file.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot remove the last report from {out}: {error.strerror}") from None


def make_out(out: Path) -> None:
    """Make the folder for a report, unless the report would replace a file of someone else's."""
    from ...reports.files import RUN_FILES
    from ...reports.own_files import require_ours

    make_folder(out)
    require_ours(out / name for name in RUN_FILES)


def make_folder(folder: Path) -> None:
    """Make a folder, or say why that cannot be done."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {folder}: {error.strerror}") from None
