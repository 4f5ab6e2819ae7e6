"""Dates and times as people type them."""

import datetime
import re
import warnings
from typing import Any

import numpy as np
import pandas as pd

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"[0-9]{1,2}(?:st|nd|rd|th)?"
_TIME = r"(?:[T ,]+[0-9]{1,2}:[0-9:.]+\s*(?:[ap]m)?\s*(?:z|utc|gmt|[+-][0-9:]{2,5})?)?"
_VERSION = r"(?:[0-9]\.[0-9]+|[0-9]+\.[0-9])\.[0-9]{2}$"  # such as 1.2.18
_YEAR_LAST = re.compile(
    rf"(?!{_VERSION})([0-9]{{1,2}})([/.-])([0-9]{{1,2}})\2(?:[0-9]{{2}}){{1,2}}{_TIME}", re.I
)
_PLAIN = re.compile(
    rf"(?:[0-9]{{4}}([/.-])[0-9]{{1,2}}\1[0-9]{{1,2}}|(?:19|20)[0-9]{{2}}-(?:0[1-9]|1[0-2])"
    rf"|(?:[a-z]{{3,9}},? )?(?:{_DAY}[ -]{_MONTH}|{_MONTH} {_DAY}),?[ -][0-9]{{2,4}}"
    rf"|{_MONTH}[ -][0-9]{{4}}){_TIME}",
    re.I,
)


def looks_like_date(cell: Any) -> bool:
    if isinstance(cell, str):
        return bool(_PLAIN.fullmatch(cell.strip()) or _YEAR_LAST.fullmatch(cell.strip()))
    return isinstance(cell, datetime.date | np.datetime64 | pd.Period)


def day_orders(cells: "pd.Series[Any]") -> set[bool]:
    """The values of `day_first` that fit dates such as 01/02/2024. Both, if the cells allow it."""
    matches = [_YEAR_LAST.fullmatch(cell.strip()) for cell in cells if isinstance(cell, str)]
    pairs = [(int(match[1]), int(match[3])) for match in matches if match]
    if all(first == second for first, second in pairs):
        return {False}
    return {day_first for day_first in (False, True) if all(p[day_first] <= 12 for p in pairs)}


def parse_dates(cells: "pd.Series[Any]", day_first: bool) -> "pd.Series[Any]":
    """Times in UTC with no zone, and NaT for what is no date."""
    texts = pd.Series([str(c).strip() if looks_like_date(c) else None for c in cells], cells.index)
    # pandas would put the day first in 2024-01-02 too.
    year_last = texts.map(lambda t: isinstance(t, str) and bool(_YEAR_LAST.fullmatch(t)))
    parts = []
    for part, first in ((texts[year_last], day_first), (texts[~year_last], False)):
        with warnings.catch_warnings(action="ignore"):
            times = pd.to_datetime(part, errors="coerce", format="mixed", dayfirst=first, utc=True)
        parts.append(times.dt.tz_localize(None).astype("datetime64[us]"))
    return pd.concat(parts).reindex(cells.index)
