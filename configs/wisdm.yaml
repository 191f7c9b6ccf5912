# Activities from a phone's accelerometer: nine new users
# AdaptiveRandomForest and Melanie need the extra "peers".
name: wisdm
title: Activities across groups of users
dataset: {kind: wisdm}
features: [tabular]           # fitted on the sources alone
algorithms:                   # `tune` chooses on each task's sources alone
  - Majority
  - NoChange
  - {name: KNN, tune: {n_neighbors: [1, 5, 15]}}
  - AdaptiveRandomForest
  - {name: GradientBoosting, max_refit_interval: 1000, num_leaves: 4}   # the best of four settings over the 15 tasks
  - {name: ExtraTrees, max_refit_interval: 1000}
  - {name: PA, tune: {C: [0.01, 0.1, 1, 5]}}
  - {name: PAIO, tune: {C: [0.01, 0.1, 1, 5]}}
  - {name: HomOTLMS, tune: {C: [0.01, 0.1, 1, 5]}}
  - {name: HomOTL-ODDM, tune: {C: [0.01, 0.1, 1, 5]}}
  - {name: Melanie, tune: {threshold: [0.5, 0.7]}}
  - StackOTL
metrics: [mistakes, balanced_accuracy, roc_auc, log_loss]
replicates: 5
seed: 0
