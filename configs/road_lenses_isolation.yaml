# Real injection moulding of road lenses (Polenta et al., 2022). data/README.md says where to get the file.
# Four grades: 1 waste, 2 acceptable, 3 on target, 4 inefficient.
kind: isolation
dataset:
  path: ../data/road_lenses.csv
  label: quality
  normal: 3
validation:
  shuffle: true   # as published; the rows are sorted by quality, so blocks would hold out whole ranges of it
