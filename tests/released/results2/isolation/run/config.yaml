kind: isolation
dataset:
  from: null
  to: null
  path: /plant/isolation/plant.csv
  builtin: null
  label: state
  label_columns: null
  normal: [ok]
  ignore: []
  variables: null
  time: time
  ordered: null
  group: null
  sequence: null
  transpose: false
  faults_from_row: null
  target: null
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
  outer_folds: 2
  shuffle: false
features:
  windows: [4]
  redundant: []
  residuals: auto
  levels: true
classifier:
  name: auto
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
  k: null
  n: null
  steady: null
  false_alarm: null
  lead: 0.0
  unknown: true
optimizer:
  name: none
  population: 12
  iterations: 12
  transfer: set
  schedule: forward
  early_stop: true
  inertia: 1.0
  c1: 2.0
  c2: 2.0
  v_max: 4.0
  gompertz_b: [-0.2, -2.0]
  gompertz_c: [-0.2, -1.5]
  crossover: 0.8
  mutation: 0.2
  max_rows: 2000
weights:
  beta: null
