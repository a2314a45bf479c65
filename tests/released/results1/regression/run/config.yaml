kind: regression
dataset:
  path: /plant/regression/plant.csv
  builtin: null
  label: null
  label_columns: null
  normal: null
  ignore: []
  variables: null
  time: null
  ordered: null
  group: batch
  sequence: null
  transpose: false
  faults_from_row: null
  target: strength_mpa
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
interval: 0.9
transforms: {}
model:
  name: trees
  label: null
  kernel: rbf
  degree: 3
  gamma: null
  C: null
  epsilon: null
  ridge: null
  hidden: null
  trees: [20]
  leaves: [4]
rivals:
- name: linear
  label: null
  kernel: rbf
  degree: 3
  gamma: null
  C: null
  epsilon: null
  ridge: null
  hidden: null
  trees: null
  leaves: null
optimizer:
  name: auto
  population: 20
  iterations: 2
  transfer: set
  schedule: forward
  early_stop: true
  price: 0.005
  max_rows: null
constraints:
  min_variables: 1
  max_variables: 4
  keep: []
validation:
  folds: 2
  outer_folds: 2
  shuffle: true
  splits: null
  test_share: 0.2
