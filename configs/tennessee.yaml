# The simulated Tennessee Eastman plant, learnt from 500 normal rows and no faults.
# New rows to monitor are in ../data/tennessee_fault4.csv
dataset:
  path: ../data/tennessee_normal.csv
  ordered: true
