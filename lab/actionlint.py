"""`python -m lab.actionlint` installs the linter for the workflow in the docs."""

from . import CACHE, conda

PREFIX = CACHE / "actionlint"
PROGRAM = PREFIX / "bin" / "actionlint"

if __name__ == "__main__":
    conda.install(PREFIX, "actionlint")
