"""Simulated plants, each a situation that the default monitor must get right. A row is a minute."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.monitoring import model_for
from faultbench.data.dataset import Dataset


def noise_from(seed):
    """Unit variance, with the correlation `memory` between neighbours."""
    rng = np.random.default_rng(seed)

    def noise(rows, memory=0.0):
        return lfilter([(1 - memory**2) ** 0.5], [1, -memory], rng.normal(size=rows + 500))[500:]

    return noise


def plant(noise, rows, memory=0.0):
    usual = {"flow": (1200, 30), "temp": (60, 2), "level": (50, 2)}
    return pd.DataFrame({name: mean + spread * noise(rows, memory) for name, (mean, spread) in usual.items()})


def learn(table, blocks=None, **fields):
    time = np.datetime64(0, "m") + table.index.to_numpy()
    data = Dataset(
        table.to_numpy(float), tuple(table), np.zeros(len(table), bool), ordered=True, time=time, **fields
    )
    return model_for(data, **blocks or {})


def judge(model, table):
    return model.score(table.to_numpy(float), None, 60.0 * table.index.to_numpy())


@dataclass
class Case:
    table: pd.DataFrame
    training: int  # rows
    fault_from: float = np.inf  # a row of the table
    fields: dict = field(default_factory=dict)

    def rates(self):
        """The shares of the normal and of the faulty new rows that are in alarm."""
        new = self.table[self.training :]
        alarm = pd.Series(judge(learn(self.table[: self.training], **self.fields), new).alarm)
        return alarm[new.index < self.fault_from].mean(), alarm[new.index >= self.fault_from].mean()


def hot_bearing(noise):
    table = plant(noise, 10_152, 0.99)
    table.loc[9000:, "temp"] += 40 * np.minimum(np.arange(1152) / 288, 1)
    return Case(table, 8000, 9000)


def trip(noise):
    """A turbine stands while the wind is good."""
    wind = np.abs(5.5 + 2.5 * noise(12_644, 0.98))
    wind[12_400:] += np.minimum(np.arange(244) / 100, 1) * (10 - wind[12_400:].mean())
    on = (wind > 3) & (np.arange(12_644) < 12_500)
    power = on * 2000 / (1 + np.exp((9 - wind) / 1.3)) * (1 + 0.08 * noise(12_644)) + 3 * noise(12_644)
    return Case(
        pd.DataFrame({"wind": wind, "power": power, "pitch": 88 * ~on + 0.3 * noise(12_644)}), 12_000, 12_500
    )


def standby(noise):
    """A pump ran once in training and runs again; later the flow swings."""
    table, on = plant(noise, 2500), np.zeros(2500)
    on[900:1040] = on[2100:2150] = 1
    table.loc[2300:, "flow"] += 150 * noise(200)
    return Case(table.assign(amps=on * (40 + noise(2500, 0.8)) + 0.002 * noise(2500, 0.8)), 2000, 2300)


def fouled(noise, start_up=0):
    """A chiller's approach is too high for its load, though within its range."""
    load, water = (
        pd.Series(np.repeat(np.tile(levels, 2), 100)).ewm(span=15).mean().to_numpy()
        for levels in (np.tile([90, 60, 30], 9), np.tile(np.repeat([85, 75, 65], 3), 3))
    )
    table = pd.DataFrame(
        {"load": load + noise(5400, 0.94), "approach": 0.05 * load + 0.4 * noise(5400, 0.94)}
    )
    table["water"] = water + 0.3 * noise(5400, 0.94)
    for j, (a, b) in enumerate(noise(24).reshape(12, 2)):
        table[f"s{j}"] = a * load / 25 + b * water / 8 + 0.2 * noise(5400, 0.94)
    table.iloc[:start_up] -= np.outer(np.linspace(1, 0, start_up), 15 * table.std())
    table.loc[4000:, "approach"] += 3
    return Case(table, 2700, 4000)


def start_up(noise):
    return fouled(noise, 200)


def two_loads(noise):
    """Training ran at one load and then at another. Later a pressure rises by a third of that step."""
    table, high = plant(noise, 1500, 0.8), np.arange(1500) >= 250
    table += np.outer(high, [900, 20, 0])
    table["pressure"] = 1 + 0.5 * high + 0.01 * noise(1500, 0.8) + 0.17 * (np.arange(1500) >= 1000)
    return Case(table, 500, 1000)


def gappy(noise):
    table = plant(noise, 1200)
    table.loc[1100:, "temp"] += 40
    table.loc[:329, "temp"] = table.loc[1000:, "level"] = np.nan
    return Case(table, 1000, 1100)


def rounded(noise):
    table = plant(noise, 3000).assign(outflow=lambda t: 0.37 * t.flow + 1e-4 * noise(3000))
    table[2000:] = table[2000:].round(1)
    return Case(table, 2000)


def compass(noise):
    swing = 16 * noise(3000, 0.95)
    north = swing[:1500].max() + 0.1
    swing[2000:2300] = north + swing[2000:2300] / 8
    return Case(plant(noise, 3000).assign(wind=(swing - north) % 360), 1500, fields={"angles": ("wind",)})


def smooth(noise):
    return Case(plant(noise, 6000, 0.98), 1500)


def late(noise):
    """Some rows arrive 25 minutes late."""
    order = np.arange(6000)
    for at in range(1500, 5900, 20):
        order[[at, at + 25]] = order[[at + 25, at]]
    return Case(plant(noise, 6000, 0.98).iloc[order], 1500)


def wear(noise):
    """It goes on at the pace of training, and then ten times as fast."""
    table = plant(noise, 5000).assign(wear=np.arange(5000) / 500 + 0.1 * noise(5000))
    table.loc[3700:, "wear"] += np.arange(1300) / 50
    table.loc[1300:1600, "wear"] = np.nan
    return Case(table, 2000, 3700)


def weather(noise):
    """A short record has seen little of a slow variable's range."""
    return Case(plant(noise, 3000, 0.5).assign(ambient=noise(3000, 0.997) + 0.05 * noise(3000)), 600)


def tied(noise):
    """A wandering variable that steady ones explain; its sensor later reads high, within the range."""
    water, load = np.sin(np.arange(3000) / 240), noise(3000, 0.9)
    table = pd.DataFrame({"water": water, "load": load, "power": load + 0.3 * water})
    table += 0.02 * noise(9000).reshape(-1, 3)
    table.loc[2480:, "water"] += 1.8
    return Case(table[:2800], 1500, 2480)


def new_load(noise):
    """A condition leaves its range, and the plant follows as it should."""
    load = 50 + 5 * noise(3000, 0.9) + 40 * (np.arange(3000) >= 2500)
    return Case(
        pd.DataFrame({"load": load, "amps": 2 * load + noise(3000)}), 2000, fields={"conditions": ("load",)}
    )


def one_sensor(noise):
    """White noise, which later rises by five deviations."""
    return Case(pd.DataFrame({"x": noise(4000) + 5 * (np.arange(4000) >= 3800)}), 300, 3800)


def wide(noise):
    """Hardly more rows than variables, of which one later shifts by eight deviations of its own noise."""
    table = pd.DataFrame(noise(1800, 0.5).reshape(3, -1).T @ noise(150).reshape(3, -1))
    table += noise(30_000, 0.5).reshape(50, -1).T
    table.loc[500:, 0] += 8
    return Case(table.add_prefix("x"), 90, 500)


def small_changes(noise):
    """Each of 30 variables becomes half as noisy again."""
    table = pd.DataFrame(noise(60_000, 0.5).reshape(30, -1).T).add_prefix("x")
    table[1500:] *= 1.5
    return Case(table, 1000, 1500)


CASES = (
    tied,
    new_load,
    one_sensor,
    wide,
    small_changes,
    hot_bearing,
    trip,
    standby,
    fouled,
    start_up,
    two_loads,
    gappy,
    rounded,
    compass,
    smooth,
    late,
    wear,
    weather,
)
