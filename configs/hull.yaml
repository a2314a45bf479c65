# Convex-hull reduction (Zheng, Yang and Ji): an SVM that learns from the edge of each class only.
# hull.csv sets it beside the SVM on all rows: rows, support vectors, margin, accuracy and seconds.
kind: isolation
dataset:
  builtin: breast_cancer
classifier:
  name: svm
  kernel: linear
  hull: input
