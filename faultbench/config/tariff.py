"""What a tariff may say. Energy is in kWh and demand in kW."""

import re
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, NonNegativeFloat, field_validator, model_validator

from faultbench.data.spec import Name, Names
from faultbench.section import Section, as_list

Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
DAYS = get_args(Day)
_HOURS = re.compile(r"(\d\d?):([0-5]\d) *[-\u2013] *(\d\d?):([0-5]\d)")


def _minutes(hours: str) -> tuple[int, int]:
    if found := _HOURS.fullmatch(hours.strip()):
        start, end = int(found[1]) * 60 + int(found[2]), int(found[3]) * 60 + int(found[4])
        if start != end and max(start, end) <= 1440:
            return start, end
    raise ValueError(f"'{hours}' is not a span of the day; write it as 08:00-12:00")


def _day_names(given: Any) -> Any:
    return [day[:3].lower() if isinstance(day, str) else day for day in as_list(given)]


class Period(Section):
    name: Name
    price: float = Field(description="For each kWh in this period, in place of energy.price.")
    hours: Names = Field(["00:00-24:00"], min_length=1, description="Such as 18:00-23:00, or 22:00-06:00.")
    days: Annotated[list[Day], BeforeValidator(_day_names)] = list(DAYS)
    months: Annotated[list[Annotated[int, Field(ge=1, le=12)]], BeforeValidator(as_list)] = list(range(1, 13))

    @field_validator("hours")
    @classmethod
    def _are_spans(cls, given: list[str]) -> list[str]:
        for hours in given:
            _minutes(hours)
        return given

    @property
    def spans(self) -> list[tuple[int, int]]:
        """In minutes from midnight."""
        return [_minutes(hours) for hours in self.hours]


class Charge(Section):
    price: float = Field(description="The base price.")
    contracted: NonNegativeFloat | None = Field(None, description="How much of a month is at the base price.")
    additional_price: float | None = Field(None, description="The price of what exceeds `contracted`.")

    @model_validator(mode="after")
    def _excess_has_a_price(self) -> Self:
        if self.additional_price is not None and self.contracted is None:
            raise ValueError("additional_price needs `contracted`, the amount above which it applies")
        if self.additional_price is None and self.contracted is not None:
            raise ValueError("contracted needs `additional_price`, the price of what exceeds it")
        return self


class DemandCharge(Charge):
    take_or_pay: bool = Field(False, description="The contracted demand is paid for even if not reached.")
    periods: Names = Field([], description="The peak counts only in these time-of-use periods.")
    minutes: int = Field(15, ge=1, le=1440, description="Faster readings are averaged over this long.")


class Tariff(Section):
    currency: str = ""
    fixed: float = Field(0.0, description="A charge for each month.")
    energy: Charge
    demand: DemandCharge = DemandCharge(price=0)
    time_of_use: list[Period] = Field([], description="Where periods overlap, the first holds.")

    @model_validator(mode="after")
    def _periods_exist(self) -> Self:
        if unknown := set(self.demand.periods) - {period.name for period in self.time_of_use}:
            raise ValueError(
                f"demand.periods names '{min(unknown)}', but no period in time_of_use has that name"
            )
        return self
