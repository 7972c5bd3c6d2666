"""`python -m lab.catalogs` rewrites the later releases' catalogs from the installed ones. Labels stay."""

from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from hermes_testkit.contracts import Contracts, read_document, write_atomically
from hermes_testkit.contracts.documents import json_by_lines
from hermes_testkit.contracts.importer import read_contracts
from hermes_testkit.contracts.installed import export_catalog
from hermes_testkit.contracts.loader import PINNED
from hermes_testkit.contracts.releases import RELEASES, entries_by_name, shipped

from . import hermes


def exported(release: str) -> Contracts:
    """Return the wire facts that an installed release declares."""
    with TemporaryDirectory() as scratch:
        file = export_catalog(hermes.venv(release.removeprefix("hermes-")), Path(scratch))
        return read_contracts([file]).contracts


def main() -> None:
    for earlier, release in pairwise(RELEASES):
        installed, file = exported(release), PINNED / f"{release}.json"
        old, new = (entries_by_name(item.documents["gateway"]) for item in (shipped(earlier), installed))
        changes = {
            section: {
                name: entries.get(name)
                for name in sorted({*entries, *old[section]})
                if entries.get(name) != old[section].get(name)
            }
            for section, entries in new.items()
        }
        labels = read_document(file)["effects"] if file.exists() else {}
        content = {"sha256": installed.checksums["gateway"], "effects": labels} | changes
        write_atomically(file, json_by_lines(content, 2))


if __name__ == "__main__":
    main()
