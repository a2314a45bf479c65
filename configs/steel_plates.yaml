# Real surface faults of steel plates (Semeion Research Center; "Steel Plates Faults" at the UCI repository).
# There is no normal class, so this is plain classification of seven faults.
kind: isolation
dataset:
  path: ../data/steel_plates/Faults.NNA
  column_names: ../data/steel_plates/Faults27x7_var
  label_columns: [Pastry, Z_Scratch, K_Scatch, Stains, Dirtiness, Bumps, Other_Faults]
validation:
  outer_folds: 10
  shuffle: true   # as published; without it, the estimate is stricter
