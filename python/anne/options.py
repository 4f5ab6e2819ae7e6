"""Flat, immutable options, checked alike whether they come as Python, TOML or text.

This uses no validation library, so that a GPU machine with no network and only the usual
scientific packages can train.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Self, Union, get_args, get_origin, get_type_hints

from anne.errors import InputError


@dataclass(frozen=True)
class Range:
    """Annotates a number. An end is included unless it is `open`."""

    low: float
    high: float = math.inf
    open: Literal["low", "high"] | None = None

    def __contains__(self, number: float) -> bool:
        excluded = {"low": self.low, "high": self.high, None: math.inf}[self.open]
        return self.low <= number <= self.high and number not in (excluded, math.inf)

    def __str__(self) -> str:
        start = f"{'above' if self.open == 'low' else 'from'} {self.low}"
        end = f"{'to under' if self.open == 'high' else 'to'} {self.high}"
        return start if self.high == math.inf else f"{start} {end}"


Share = Annotated[float, Range(0, 1)]
Fraction = Annotated[float, Range(0, 1, open="high")]
PositiveInt = Annotated[int, Range(1)]
NonNegativeInt = Annotated[int, Range(0)]
PositiveFloat = Annotated[float, Range(0, open="low")]
NonNegativeFloat = Annotated[float, Range(0)]

_LARGEST = {int: 2**32, float: 1e38}  # past these, torch's own types overflow
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class Options:
    """The base of frozen dataclasses whose annotations say what each field accepts."""

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Self:
        return cls(**cls.check(values))

    @classmethod
    def check(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """The values in their fields' types, or an `InputError` that names the first bad key."""
        kinds = get_type_hints(cls, include_extras=True)
        converted = {}
        for key, value in values.items():
            if key not in kinds:
                close = get_close_matches(key.lower(), kinds, n=3)
                hint = "Did you mean " + " or ".join(close) + "?" if close else ""
                known = "The settings are " + ", ".join(sorted(kinds)) + "."
                raise InputError(f"There is no setting {key!r}. {hint or known}")
            try:
                converted[key] = _convert(value, kinds[key])
            except ValueError as wanted:
                raise InputError(f"{key} cannot be {value!r}: it must be {wanted}.") from None
        return converted


def _convert(value: Any, kind: Any) -> Any:
    """Raises a ValueError that says what is wanted."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        wanted = []
        for alternative in arguments:
            try:
                return _convert(value, alternative)
            except ValueError as error:
                wanted.append(str(error))
        raise ValueError(", or ".join(wanted))
    if origin is Annotated:
        return _number(value, *arguments)
    if origin is tuple:
        parts = value.split(",") if isinstance(value, str) else value
        parts = parts if isinstance(parts, list | tuple) else [parts]
        return tuple(_convert(part, arguments[0]) for part in parts if part != "")
    if kind is bool:
        value = _TRUTHS.get(str(value).lower())
    if value in arguments if origin is Literal else isinstance(value, kind):
        return value
    names = {bool: "true or false", str: "text", NoneType: "none"}
    raise ValueError(names.get(kind) or " or ".join(map(repr, arguments)))


def _number(value: Any, kind: type[int] | type[float], bounds: Range) -> int | float:
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if number not in bounds or kind(number) != number:
        raise ValueError(f"a {'whole ' if kind is int else ''}number {bounds}")
    if number > _LARGEST[kind]:
        raise ValueError(f"at most {_LARGEST[kind]}")
    return kind(number)
