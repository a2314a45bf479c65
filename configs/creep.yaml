# Creep rupture stress of ferritic steels: the study of Donís Díaz et al., with faultbench's default beside it.
# The data (Brun and Yoshida, Cambridge Materials Algorithms Project) does not come with faultbench. Save the
# 24-column table from github.com/yuxinghua000/CreepPredix as the file below; see docs/figures.md.
kind: regression
dataset:
  path: ../data/creep.csv
  target: Stress
  ignore: [LMP]             # computed from temperature and life
  # Random splits flatter, as most alloys are on both sides. This line holds out whole alloys:
  # group: [C, Si, Mn, P, S, Cr, Mo, W, Ni, Cu, V, Nb, N, Al, O, N_T, N_Time, CR_N, T_T, T_Time]
transforms: {life: log}
rivals:
  - {label: cubic SVR, name: svr, kernel: poly, degree: 3, C: 100, epsilon: 0.01, gamma: 1}
  - {label: quadratic SVR, name: svr, kernel: poly, degree: 2, C: 100, epsilon: 0.01, gamma: 1}
  - {label: 11-unit MLP, name: mlp, hidden: 11, ridge: 0.3}
validation: {splits: 30, test_share: 0.2, shuffle: true}   # as published
