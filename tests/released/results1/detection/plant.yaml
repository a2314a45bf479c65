dataset: {path: plant.csv, label: state, normal: ok, time: time}
classifier: mddm
validation: {outer_folds: 2}
