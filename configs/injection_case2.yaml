# Injection moulding, simulated. The thesis's case 2: a false alarm costs 19 times a miss.
dataset:
  path: ../data/injection.csv
  label: quality
  normal: ok
  ordered: true
denoise:
  wavelet: db5
  level: 4    # the thesis says 10, but 218 rows support no more
  components: kaiser
classifier:
  name: svdd
  kernel: rbf
  C: [0.0001, 0.001, 0.01, 0.1, 1, 10, 100, 150]
  s: [1, 10, 50, 100, 200, 300, 400, 450]
optimizer:
  name: gbpso
  population: 50
  iterations: 80
weights: {a1: 0.95, a2: 0.05, beta: 0.5}
