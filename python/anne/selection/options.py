"""The options of selection. The variants are presets of them, not separate code."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError

from anne.errors import InputError

Share = Annotated[float, Field(ge=0, le=1)]
Variant = Literal["auto", "paper", "released"]


class Options(BaseModel):
    """Flat, immutable values, checked alike whether they come as Python, TOML or text."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Self:
        """Builds the options, or raises an `InputError` that names the first bad key."""
        for key in values:
            if key not in cls.model_fields:
                close = get_close_matches(key.lower(), cls.model_fields, n=3)
                hint = "Did you mean " + " or ".join(close) + "?" if close else ""
                known = "The settings are " + ", ".join(sorted(cls.model_fields)) + "."
                raise InputError(f"There is no setting {key!r}. {hint or known}")
        try:
            return cls(**values)
        except ValidationError as error:
            problem = error.errors()[0]
            key = str(problem["loc"][0])
            raise InputError(f"{key} cannot be {values.get(key)!r}: {problem['msg']}.") from None


class SelectionOptions(Options):
    """The defaults are the paper's."""

    variant: Variant = "paper"
    gamma_r: Share = 0.9
    gamma_e: Share = 0.1
    kmin: PositiveInt = 40
    kmin_factor: PositiveInt = 2
    kmax: PositiveInt | None = None
    neighbours: Literal["set", "all"] = "set"
    include_self: bool = False
    balance_votes: bool = False
    fine_fit: Literal["set", "all"] = "set"
    fine_score: Literal["squared", "absolute"] = "squared"
    kappa: Share | Literal["auto"] | None = None
    k: PositiveInt = 200


def selection_preset(variant: str, mean_class_size: float) -> dict[str, Any]:
    """The options in which a variant departs from the paper."""
    preset: dict[str, Any] = {"variant": variant}
    if variant in ("released", "auto"):
        preset |= {
            "neighbours": "all",
            "include_self": True,
            "kmax": 200,
            "balance_votes": True,
            "fine_fit": "all",
            "fine_score": "absolute",
        }
    if variant == "auto":
        # A neighbourhood that outgrows its class is outvoted by the classes next to it.
        voters = min(200, max(4, round(mean_class_size / 2)))
        preset |= {"kappa": "auto", "k": voters, "kmax": voters, "kmin": min(40, voters // 2)}
    return preset
