# Day-ahead forecast of a steel plant's 15-minute consumption in 2018 (DAEWOO Steel, CC BY 4.0).
# The data does not come with faultbench. Save Steel_industry_data.csv from set 851 of the UCI Machine
# Learning Repository as the file below; see docs/figures.md.
kind: forecast
dataset:
  path: ../data/Steel_industry_data.csv
  time: date
  target: Usage_kWh
horizon: 96
known: [Load_Type]          # the tariff band. CO2 and reactive power are measured with the target
stamps: end
validation: {days: 92}
tariff: ../data/tariff.yaml # made up; the plant's own is not published
scenarios:
  - {name: cap at 450 kW, peak_cap: 450}
