# Simulated data: a foundry's day-ahead demand, its bills, and three ways to save.
# `faultbench simulate foundry` writes more.
kind: forecast
dataset:
  path: ../data/foundry.csv
  time: time
  target: demand_kw
horizon: 96
known: [furnace_t_h, mill_t_h]
stamps: start
tariff: ../data/tariff.yaml
scenarios:
  - name: mill at night
    schedule: {mill_t_h: {shift_hours: 12}}
  - name: furnace 10% lower
    schedule: {furnace_t_h: {scale: 0.9}}
  - name: cap at 450 kW
    peak_cap: 450
