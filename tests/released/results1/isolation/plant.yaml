kind: isolation
dataset: {path: plant.csv, label: state, normal: ok, time: time}
classifier: {trees: 5}
validation: {outer_folds: 2}
