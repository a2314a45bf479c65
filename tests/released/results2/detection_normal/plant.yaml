dataset: {path: plant.csv, time: time}
