kind: isolation
dataset:
  path: plant.csv
  builtin: null
  label: state
  label_columns: null
  normal: [ok]
  ignore: []
  variables: null
  time: null
  ordered: true
  group: null
  sequence: null
  transpose: false
  faults_from_row: null
  target: null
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
  wall_clock: false
  newest_first: null
seed: 0
constraints:
  min_variables: 1
  max_variables: null
  keep: []
  max_f1: null
validation:
  folds: 3
  outer_folds: 0
  shuffle: false
features:
  windows: [4, 64]
  redundant:
  - [heat, heat_b]
  residuals:
  - of: [level]
    inputs: [flow]
    lags: 2
    units: 3
  levels: true
classifier:
  name: bayes
  trees: 100
  neighbours: [5]
  components: [2]
  hidden: [100]
  kernel: rbf
  C: null
  s: null
  degree: 2
  hull: null
  max_rows: 30000
alarm:
  k: 2
  n: 3
  steady: 64
  false_alarm: 1.0
  lead: 0.0
  unknown: true
optimizer:
  name: none
  population: 12
  iterations: 12
  transfer: set
  schedule: forward
  early_stop: true
  max_rows: 2000
weights:
  beta: null
