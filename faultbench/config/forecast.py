"""What a forecast config may say."""

import re
from datetime import date
from pathlib import Path
from typing import Literal, Self, get_args
from zoneinfo import ZoneInfo

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator, model_validator

from faultbench.config.common import Named
from faultbench.config.regression import TargetConfig
from faultbench.config.tariff import Tariff
from faultbench.data.spec import DatasetSpec, Name, Names
from faultbench.section import Section

Unit = Literal["kWh", "MWh", "Wh", "kW", "MW", "W"]


def holidays_in(given: str, years: range) -> list[date]:
    """A date stands for itself, and an ISO 3166 code for the public holidays of that country or region."""
    if given[:1].isdigit():
        return [date.fromisoformat(given)]
    import holidays  # slow to import

    country, _, region = given.partition("-")
    return list(holidays.country_holidays(country.upper(), region.upper() or None, years))


class Forecaster(Named):
    name: Literal["auto", "direct", "trees", "mlp", "linear"] = Field(
        "auto", description="auto blends the other four."
    )
    lags: int = Field(4, ge=1, le=200, description="Latest values of the target that are fed back.")
    hidden: int = Field(16, ge=1, le=1000, description="Units in the MLP's hidden layer.")
    trees: int = Field(150, ge=1, le=5000, description="Number of boosted trees.")
    leaves: int = Field(10, ge=2, le=1000, description="Leaves of each tree.")


class ForecastValidation(Section):
    days: NonNegativeFloat | None = Field(
        None, le=36_500, description="The last days are held out; by default a quarter of all. 0 skips it."
    )
    folds: int = Field(3, ge=1, le=1000, description="How often the model is fitted afresh in those days.")


class Change(Section):
    shift_hours: float = Field(0.0, ge=-168, le=168, description="Later, or earlier if negative.")
    scale: NonNegativeFloat = 1.0


class Scenario(Section):
    name: Name
    plan: Path | None = Field(None, description="A table of times and other values for known inputs.")
    schedule: dict[Name, Change] = Field({}, description="Changes to known inputs, by column.")
    peak_cap: PositiveFloat | None = Field(None, description="In kW. Load above it is moved.")
    within_hours: float = Field(8.0, gt=0, le=168, description="How far load may be moved.")

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not (self.plan or self.schedule or self.peak_cap):
            raise ValueError("this scenario changes nothing; give it a schedule, a plan or a peak_cap")
        return self


class ForecastConfig(TargetConfig):
    compared_learners = ("linear", "mlp", "trees", "direct", "auto")

    kind: Literal["forecast"] = "forecast"
    horizon: PositiveInt = Field(description="Rows to forecast; 96 is a day of 15-minute rows.")
    known: Names = Field([], description="Columns known in advance, such as planned production.")
    model: Forecaster = Forecaster()
    validation: ForecastValidation = ForecastValidation()
    stamps: Literal["start", "end"] | None = Field(
        None, description="Which end of its interval a row's time marks; by default judged from the data."
    )
    timezone: str | None = Field(
        None, description="The plant's, such as Europe/Berlin, for UTC offsets and clock changes."
    )
    utc: bool = Field(
        False, description="Times without an offset are in UTC, and are converted to `timezone`."
    )
    holidays: Names = Field([], description="A country or region, such as DE or AU-VIC, dates, or both.")
    unit: Unit | None = Field(None, description="Of the target; by default taken from its name.")
    tariff: Path | Tariff | None = Field(None, description="A tariff file, or its content.")
    scenarios: list[Scenario] = []

    @field_validator("dataset")
    @classmethod
    def _has_time(cls, spec: DatasetSpec) -> DatasetSpec:
        if spec.time is None:
            raise ValueError("add `time`, the column of dates and times")
        return spec.model_copy(update={"wall_clock": True, "ordered": True})

    @field_validator("holidays")
    @classmethod
    def _holidays_exist(cls, given: list[str]) -> list[str]:
        for one in given:
            try:
                holidays_in(one, range(0))
            except (NotImplementedError, ValueError):
                raise ValueError(
                    f"'{one}' is no known country, region or date; write it as DE, AU-VIC or 2024-12-24"
                ) from None
        return given

    @field_validator("timezone")
    @classmethod
    def _zone_exists(cls, given: str | None) -> str | None:
        try:
            return given and ZoneInfo(given).key
        except (LookupError, ValueError, OSError):
            raise ValueError(f"'{given}' is not a time zone; write it as Europe/Berlin") from None

    @property
    def target_unit(self) -> Unit | None:
        words = re.findall(r"[a-z]+", self.target.lower())
        named = [unit for unit in get_args(Unit) if unit.lower() in words]
        return self.unit or (named[0] if len(named) == 1 else None)

    @property
    def counts_energy(self) -> bool:
        return (self.target_unit or "").endswith("h")

    @model_validator(mode="after")
    def _steps_are_intervals(self) -> Self:
        """On a coarser step, energy adds up, and the new rows are stamped as the old ones were."""
        if (spec := self.dataset).every:
            stamps = self.stamps or (spec.stamps if "stamps" in spec.model_fields_set else "start")
            summed = {*spec.summed, self.target} if self.counts_energy else spec.summed
            spec = spec.model_copy(update={"stamps": stamps, "summed": sorted(summed)})
            self.__dict__.update(dataset=spec, stamps=stamps)  # the model is frozen
        return self

    @model_validator(mode="after")
    def _utc_has_a_zone(self) -> Self:
        if self.utc and not self.timezone:
            raise ValueError("utc needs `timezone`, the plant's own, such as Europe/Berlin")
        return self
