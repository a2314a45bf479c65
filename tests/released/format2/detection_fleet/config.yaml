kind: detection
dataset:
  from: null
  to: null
  path: plant.csv
  builtin: null
  label: null
  label_columns: null
  normal: null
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
  conditions: [load]
  summed: []
  stamps: end
  batch_parts: 10
  long: null
  tag_files: null
  every: null
  by: pump
  batch: null
  angles: [vane]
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
  folds: 10
  outer_folds: 0
  shuffle: false
denoise: null
classifier:
  name: auto
  kernel: null
  C: null
  C2: null
  s: null
  degree: 2
  ridge: 0.01
  components: null
  limit: null
  solver: smo
  negatives: false
  trees: null
  neighbours: null
  params: null
optimizer:
  name: auto
  population: 50
  iterations: 80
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
  a1: 0.5
  a2: 0.5
dynamics: null
alarm:
  k: 1
  n: null
  guard: true
