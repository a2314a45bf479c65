kind: detection
dataset:
  path: plant.csv
  builtin: null
  label: null
  label_columns: null
  normal: null
  ignore: []
  variables: null
  time: null
  ordered: null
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
  folds: 10
  outer_folds: 0
  shuffle: false
denoise: null
classifier:
  name: svdd
  kernel: rbf
  C: null
  C2: null
  s: null
  degree: 2
  ridge: 0.01
  components: null
  limit:
    false_alarm: 0.01
  solver: smo
optimizer:
  name: auto
  population: 50
  iterations: 80
  transfer: set
  schedule: forward
  early_stop: true
  max_rows: 2000
weights:
  beta: 0.9090909090909091
  a1: 0.5
  a2: 0.5
dynamics: null
alarm:
  k: 1
  n: 1
  guard: true
