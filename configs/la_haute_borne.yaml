# Two real wind turbines at La Haute Borne, learnt from four weeks with no long stop (ENGIE, Open Licence 2.0).
dataset:
  path: ../data/la_haute_borne.csv
  time: time
  to: 2015-07-20
  by: turbine
  conditions: [wind, outdoor_temp]
