# Simulated data: predict the strength of cured resin parts. `faultbench simulate curing` writes more.
kind: regression
dataset:
  path: ../data/curing.csv
  target: strength_mpa
  group: batch              # whole batches are held out
transforms: {cure_min: log}
rivals: [linear, svr]
validation: {splits: 10}
