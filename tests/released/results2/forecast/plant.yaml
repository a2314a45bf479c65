kind: forecast
dataset: {path: plant.csv, time: time, target: demand_kw}
horizon: 8
known: [furnace_t_h]
model: {trees: 8, hidden: 3}
validation: {days: 4, folds: 1}
tariff:
  energy: {price: 0.1}
scenarios:
- {name: cap, peak_cap: 400}
