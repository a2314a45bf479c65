kind: regression
dataset: {path: plant.csv, target: strength_mpa, group: batch}
model: {name: trees, trees: 20, leaves: 4}
rivals: [linear]
optimizer: {name: auto, iterations: 2}
constraints: {max_variables: 4}
validation: {outer_folds: 2, folds: 2}
