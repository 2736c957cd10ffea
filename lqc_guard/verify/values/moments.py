"""Finds dates, weekdays and times of day."""

import datetime
import re
from collections.abc import Iterable, Iterator
from functools import cache

from lqc_guard.verify.values.value import MINUTES_A_DAY, Day, Value
from lqc_guard.verify.values.vocabulary import vocabulary

# Chinese, Japanese and Korean words touch their neighbours, so only letters below their ranges make a boundary.
LETTER = r"[^\W\d_\u2e80-\uffff]"
_ISO_DATE = re.compile(r"(?<![\w-])(\d{4})-(\d\d)-(\d\d)(?:T(?=\d)|(?![\w-]))")
_NOON = 12 * 60
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_DAY = r"(?<![\d:.,])(?P<day>[0-3]?\d)(?:st|nd|rd|th|er|º|\.)?"
_YEAR = r"(?:,? (?:del? )?(?P<year>[12]\d{3})(?![\d:]))?"
_MERIDIEM = r"(?P<half>[ap])\.?\s?m\b"
_TIMES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?<![\d:.,])(?P<hour>[012]?\d)(?:[:.](?P<minute>[0-5]\d))?(?::\d\d)?\s?{_MERIDIEM}",
        r"(?<![\d:.,])(?P<hour>[012]?\d):(?P<minute>[0-5]?\d)(?::\d\d)?(?!\d)",
        r"(?<![\d:.,])(?P<hour>[012]?\d)(?:h| h )(?P<minute>[0-5]\d)\b(?! ?min)",
        r"(?<![\d:.,])(?P<hour>[012]?\d)(?:\.(?P<minute>[0-5]\d))? (?:Uhr|uur|o'clock|बजे)",
        r"(?<![\d.,])(?P<hour>[012]?\d) ?(?:時(?!間)|点|시(?!간))(?: ?(?P<minute>[0-5]?\d) ?[分분]|(?P<past>半))?",
        r"\b(?:(?P<noon>noon|midday)|midnight)\b",
    )
]


def any_of(words: Iterable[str]) -> str:
    """A pattern for any of the words, as a whole word."""
    return rf"(?<!{LETTER})(?:{'|'.join(map(re.escape, sorted(words, key=len, reverse=True)))})(?!{LETTER})"


def spelled_date(date: datetime.date) -> str:
    """In English whatever the process's locale, which `strftime` would follow."""
    return f"{WEEKDAYS[date.weekday()]} {date.day} {MONTHS[date.month - 1]} {date.year}"


def with_dates_spelled(text: str) -> str:
    """ISO dates written out with their weekday, since no small model can work that out."""

    def spelled(found: re.Match[str]) -> str:
        date = Day(*map(int, found.groups())).date()
        if not date:
            return found[0]
        weekday, day = spelled_date(date).split(" ", 1)
        has_weekday = weekday[:3] in text[max(0, found.start() - len(weekday) - 2) : found.start()]
        return (day if has_weekday else f"{weekday} {day}") + " " * found[0].endswith("T")

    return _ISO_DATE.sub(spelled, text)


@cache
def _date_patterns(language: str) -> list[re.Pattern[str]]:
    month = rf"(?P<month>{any_of(vocabulary(language).months)})"
    patterns = (
        r"(?<![\d-])(?P<year>\d{4})[-/](?P<month>[01]?\d)[-/](?P<day>[0-3]?\d)(?!\d)",
        r"(?:(?P<year>\d{4}) ?[年년] ?)?(?<!\d)(?P<month>[01]?\d) ?[月월](?: ?(?P<day>[0-3]?\d) ?[日号일])?",
        r"(?<![\d./])(?P<either>[0-3]?\d)[./](?P<other>[0-3]?\d)[./](?P<year>[12]\d{3})(?!\d)",
        rf"{_DAY} (?:of |de )?{month}{_YEAR}",
        rf"{month}\.? {_DAY}(?![\d:]|\.\d){_YEAR}",
        r"(?<![\d.-])(?P<year>[12]\d{3})-(?P<month>0[1-9]|1[0-2])(?![\d-])",
        r"(?<![\d./])(?P<month>0[1-9]|1[0-2])/(?P<year>[12]\d{3})(?!\d)",
        rf"{month}{_YEAR}",
    )
    return [re.compile(pattern, re.IGNORECASE) for pattern in patterns]


@cache
def _weekday_pattern(language: str) -> re.Pattern[str]:
    names = vocabulary(language).weekdays
    return re.compile(any_of([*names, *(f"{name}s" for name in names)]), re.IGNORECASE)


def _is_ordinary_word(name: str, language: str) -> bool:
    """ "may", "sat" and "mar" are names only with a capital. Languages that write none still have longer names."""
    return name.isascii() and name.islower() and len(name) <= 3 and (language == "en" or name != "mai")


def _days(parts: dict[str, str | None], language: str) -> tuple[Day, ...]:
    year, day, either, other = (int(parts.get(name) or 0) for name in ("year", "day", "either", "other"))
    if "either" in parts:
        days = [Day(year, other, either), Day(year, either, other)]
    elif (month := parts["month"] or "").isdecimal():
        days = [Day(year, int(month), day)]
    elif day or year or not _is_ordinary_word(month, language):
        days = [Day(year, vocabulary(language).months.get(month.lower(), 0), day)]
    else:
        days = []
    return tuple(found for found in days if found._replace(day=found.day or 1).date())


def _minutes(parts: dict[str, str | None]) -> tuple[float, ...]:
    if not (hour := parts.get("hour")):
        return (_NOON if parts.get("noon") else 0,)
    minutes = int(hour) * 60 + (30 if parts.get("past") else int(parts.get("minute") or 0))
    if minutes > MINUTES_A_DAY:
        return ()
    if half := parts.get("half"):
        return (minutes % _NOON + (_NOON if half.lower() == "p" else 0),)
    on_either_half = minutes < _NOON and not hour.startswith("0")
    return (minutes, minutes + _NOON) if on_either_half else (minutes % MINUTES_A_DAY,)


def moments(text: str, language: str) -> Iterator[Value]:
    """Candidates, which may overlap; the earlier of two is the better reading."""
    for pattern in _date_patterns(language):
        for found in pattern.finditer(text):
            if days := _days(found.groupdict(), language):
                start, end = found.start(), found.end() - found[0].endswith(".")
                yield Value("date", text[start:end], start, end, days=days)
    for pattern in _TIMES:
        for found in pattern.finditer(text):
            if minutes := _minutes(found.groupdict()):
                yield Value("time", found[0], *found.span(), amounts=minutes)
    names = vocabulary(language).weekdays
    for found in _weekday_pattern(language).finditer(text):
        weekday = names.get(found[0].lower(), names.get(found[0].lower()[:-1]))
        if weekday is not None and not _is_ordinary_word(found[0], "en"):
            yield Value("weekday", found[0], *found.span(), amounts=(weekday,))
