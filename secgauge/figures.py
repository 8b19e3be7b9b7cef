"""Private. Numbers as people read them, the same on a terminal and in a report."""

from datetime import timedelta

UNKNOWN = "-"


def figure(value: float | None, is_fraction: bool) -> str:
    if value is None:
        return UNKNOWN
    return f"{100 * value:.1f}%" if is_fraction else f"{value:.2f}"


def span(low: float | None, high: float | None, is_fraction: bool) -> str:
    if low is None or high is None:
        return UNKNOWN
    return f"{figure(low, is_fraction).rstrip('%')} to {figure(high, is_fraction).rstrip('%')}"


def dollars(value: float | None) -> str:
    if value is None:
        return "unknown"
    if value == 0 or value >= 0.1:
        return f"${value:,.2f}"
    return "$" + f"{float(f'{value:.2g}'):.10f}".rstrip("0")


def seconds(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    return f"{1000 * value:.0f} ms" if value < 1 else f"{value:.2f} s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def age(elapsed: timedelta) -> str:
    for unit, length in (("day", 86_400), ("hour", 3_600), ("minute", 60)):
        if elapsed.total_seconds() >= length:
            return counted(int(elapsed.total_seconds() // length), unit)
    return "under a minute"
