kind: forecast
dataset:
  from: null
  to: null
  path: /plant/forecast/plant.csv
  builtin: null
  label: null
  label_columns: null
  normal: null
  ignore: []
  variables: null
  time: time
  ordered: true
  group: null
  sequence: null
  transpose: false
  faults_from_row: null
  target: demand_kw
  exclude: []
  running: {}
  events: null
  join: []
  conditions: []
  summed: []
  stamps: end
  batch_parts: 10
  long: null
  tag_files: null
  every: null
  by: null
  batch: null
  angles: null
  counters: null
  encoding: null
  separator: null
  decimal: null
  sheet: null
  skip_rows: null
  header: null
  units_rows: null
  column_names: null
  missing: []
  day_first: null
  time_format: null
  wall_clock: true
  newest_first: null
seed: 0
interval: 0.9
horizon: 8
known: [furnace_t_h]
model:
  name: auto
  lags: 4
  hidden: 3
  trees: 8
  leaves: 10
validation:
  days: 4.0
  folds: 1
stamps: start
timezone: null
utc: false
holidays: []
unit: kW
tariff:
  currency: ''
  fixed: 0.0
  energy:
    price: 0.1
    contracted: null
    additional_price: null
  demand:
    price: 0.0
    contracted: null
    additional_price: null
    take_or_pay: false
    periods: []
    minutes: 15
  time_of_use: []
scenarios:
- name: cap
  plan: null
  schedule: {}
  peak_cap: 400.0
  within_hours: 8.0
