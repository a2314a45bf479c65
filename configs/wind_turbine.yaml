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
  windows: [4, 16, 64, 256, 768]
  redundant:
    - [pitch1_m1, pitch1_m2]
    - [pitch2_m1, pitch2_m2]
    - [pitch3_m1, pitch3_m2]
    - [rotor_speed_m1, rotor_speed_m2]
    - [generator_speed_m1, generator_speed_m2]
  residuals:              # each actuator against what it was asked for
    - {of: [pitch1_m1, pitch1_m2], inputs: pitch_reference, lags: 100, units: 0}
    - {of: [pitch2_m1, pitch2_m2], inputs: pitch_reference, lags: 100, units: 0}
    - {of: [pitch3_m1, pitch3_m2], inputs: pitch_reference, lags: 100, units: 0}
    - {of: generator_torque, inputs: torque_reference, lags: 30}
    # The power balance, as the wind that it would take to drive the rotor so.
    - of: wind_speed
      inputs: [generator_speed_m1, pitch_reference, torque_reference]
      stores: generator_speed_m1
      lags: 256
      units: 150
classifier:
  name: trees             # the faults show only in windows, which the discriminants of auto do not see
  max_rows: 60000
alarm:
  k: 2
  n: 100                  # holds an alarm for a second, as the weak faults come and go
  false_alarm: 0.02       # sets fault 9's margin, from models that saw less wind; far fewer new rows alarm
validation:
  outer_folds: 3          # one for each training run
