# The thesis's study, on the three simulated injection cases.
configs: [injection_case1.yaml, injection_case2.yaml, injection_case3.yaml]
methods:
  - {optimizer: none, classifier: svdd} # all variables
  - {optimizer: ga, classifier: svdd}
  - {optimizer: bpso, classifier: svdd}
  - {optimizer: gbpso, classifier: svdd}
  - {optimizer: gbpso, classifier: mddm}
repeats: 10
