# Name the faults of a simulated 4.8 MW wind turbine. The training runs are simulated when this is run.
#   faultbench run configs/wind_turbine.yaml
#   faultbench simulate wind-turbine --seed 1 --random-times --out turbine.csv
#   faultbench monitor results/wind_turbine turbine.csv
kind: isolation
dataset:
  builtin: wind_turbine   # for runs of your own, give path in its place
  label: fault
  normal: normal
  time: time
features:
  levels: false           # the readings follow the wind, so only how they relate can show a fault
  windows: [4, 16, 64, 256]
  redundant:
    - [pitch1_m1, pitch1_m2]
    - [pitch2_m1, pitch2_m2]
    - [pitch3_m1, pitch3_m2]
    - [rotor_speed_m1, rotor_speed_m2]
    - [generator_speed_m1, generator_speed_m2]
  residuals:              # each actuator against what it was asked for
    - {of: [pitch1_m1, pitch1_m2], inputs: pitch_reference, lags: 100}
    - {of: [pitch2_m1, pitch2_m2], inputs: pitch_reference, lags: 100}
    - {of: [pitch3_m1, pitch3_m2], inputs: pitch_reference, lags: 100}
    - {of: generator_torque, inputs: torque_reference, lags: 30}
classifier:
  trees: 50
alarm:
  k: 3
  n: 20
  false_alarm: 1e-5
  lead: 0.3               # a margin for events too rare to show in the training runs
validation:
  outer_folds: 3          # one for each training run
