# Engine-head machining, simulated. The thesis's case 3: both errors cost the same.
dataset:
  path: ../data/engine_head.csv
  label: quality
  normal: ok
  ordered: true
classifier:
  name: svdd
  kernel: rbf
  C: [0.0001, 0.001, 0.01, 0.1, 1, 10, 100, 150]
  s: [1, 10, 50, 100, 200, 300, 400, 450]
optimizer:
  name: gbpso
  population: 50
  iterations: 80
weights: {a1: 0.5, a2: 0.5, beta: 0.5}
