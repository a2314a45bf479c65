# Real injection moulding of road lenses (Polenta et al., 2022). data/README.md says where to get the file.
# Quality 3 is on target; 1, 2 and 4 are faults. The rows are sorted by class, so there is no denoising.
dataset:
  path: ../data/road_lenses.csv
  label: quality
  normal: 3
