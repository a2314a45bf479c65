# The thesis's second study, on the three simulated engine-head cases, and MDDM with negative examples.
configs: [engine_head_case1.yaml, engine_head_case2.yaml, engine_head_case3.yaml]
methods:
  - {optimizer: gbpso, classifier: svdd}
  - {optimizer: gbpso, classifier: mddm}
  - {name: gbpso-mddm with negatives, optimizer: gbpso, classifier: mddm, overrides: {classifier.negatives: true}}
repeats: 10
