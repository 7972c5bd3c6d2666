"""SVG badges. They round down, and count a skip as not passed."""

from .model import Report
from .outline import depths, totals

_GREEN, _AMBER, _RED, _GREY = "#1a7f37", "#9a6700", "#cf222e", "#6e7781"
_VERDICTS = {"conformant": _GREEN, "partial": _AMBER, "nonconformant": _RED}


def render_badges(report: Report | None) -> dict[str, str]:
    """Return each badge by its file name. Without a report they say that there is no verdict."""
    if report is None:
        return {
            "badge-verdict.svg": _badge("hermes-testkit", "no verdict", _GREY),
            "badge-checks.svg": _badge("checks passed", "unknown", _GREY),
        }
    counts = totals(report)
    percent = 100 * counts.get("passed", 0) // (sum(counts.values()) or 1)
    badges = {
        "verdict": _badge("hermes-testkit", report.verdict, _VERDICTS[report.verdict]),
        "checks": _badge(
            "checks passed", f"{percent}%", _RED if report.failed else _GREEN if percent == 100 else _AMBER
        ),
    }
    for name, table in depths(report).items():
        done = list(table.values()).count("succeeded")
        badges[name.lower()] = _badge(
            name.lower(), f"{done}/{len(table)}", _GREEN if done == len(table) else _AMBER
        )
    return {f"badge-{name}.svg": svg for name, svg in badges.items()}


def _badge(label: str, value: str, colour: str) -> str:
    """Both texts are ours, never a target's."""
    left, right = (14 + 7 * len(text) for text in (label, value))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{left + right}" height="20" role="img">'
        f"<title>{label}: {value}</title>"
        f'<rect width="{left + right}" height="20" rx="3" fill="{colour}"/>'
        f'<path d="M3 0h{left - 3}v20H3a3 3 0 0 1-3-3V3a3 3 0 0 1 3-3" fill="#444c56"/>'
        '<g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11" text-anchor="middle">'
        f'<text x="{left / 2}" y="14">{label}</text>'
        f'<text x="{left + right / 2}" y="14">{value}</text></g></svg>\n'
    )
