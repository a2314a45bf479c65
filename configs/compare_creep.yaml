# The sweeps of Donís Díaz et al.: the SVR's kernel and C, and the MLP's hidden units, on 30 random splits.
# It takes long; `--set validation.splits=5` gives a first look. creep.yaml says where to get the data.
configs: [creep.yaml]
methods:
  - name: polynomial SVR
    classifier: svr
    overrides: {model.kernel: poly, model.epsilon: 0.01, model.gamma: 1}
    sweep: {model.degree: [2, 3], model.C: [1, 10, 100]}
  - name: RBF SVR
    classifier: svr
    overrides: {model.epsilon: 0.01, model.gamma: 1}
    sweep: {model.C: [1, 10, 100]}
  - name: MLP
    classifier: mlp
    overrides: {model.ridge: 0.3}
    sweep: {model.hidden: [10, 11, 20, 40, 60]}
