dataset: {path: plant.csv, label: state, normal: ok, time: time}
validation: {outer_folds: 2}
