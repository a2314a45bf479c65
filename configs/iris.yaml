# Fisher's iris, with setosa as normal, in the thesis's setting.
dataset:
  builtin: iris
classifier:
  name: svdd
  C: [0.0001, 0.001, 0.01, 0.1]
  s: [1, 10, 50, 100]
optimizer: gbpso
weights: {a1: 0.5, a2: 0.5, beta: 0.5}
