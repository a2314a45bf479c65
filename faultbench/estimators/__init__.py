"""scikit-learn estimators. They check their input, and leave the mathematics to the code that `run` uses."""
